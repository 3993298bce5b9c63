"""Pretrained models, written in plain JAX and loaded by name from Hugging Face."""
