"""Kernels planned from the fusion classes, and kernels counted in optimized HLO."""

from cinn_like.fusion._counting import kernels_in
from cinn_like.fusion._limit import fusion_complaint, kernel_limit
from cinn_like.fusion._planning import Plan, fusion_groups

__all__ = ["Plan", "fusion_complaint", "fusion_groups", "kernel_limit", "kernels_in"]
