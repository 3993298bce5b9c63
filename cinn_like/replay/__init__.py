"""Replays the calls that PaddleAPITest records."""

from ._examples import EXAMPLES, apis_by_op
from ._replaying import ReplayFlags, job_for
from ._run import replay
