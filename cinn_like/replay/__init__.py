"""Replays the calls that PaddleAPITest records. A module without a leading underscore maps a family of APIs."""

from cinn_like.replay._examples import EXAMPLES, apis_by_op
from cinn_like.replay._replaying import ReplayFlags, job_for
from cinn_like.replay._run import replay

__all__ = ["EXAMPLES", "ReplayFlags", "apis_by_op", "job_for", "replay"]
