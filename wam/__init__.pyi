from . import cli as cli
from .recordings.inspection import inspect_recording as inspect_recording
