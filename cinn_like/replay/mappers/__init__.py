"""What Paddle's APIs compute. A module without a leading underscore maps a family of them."""
