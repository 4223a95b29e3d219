from . import cli as cli
from .comparison.run import compare as compare
from .recordings.inspection import inspect_recording as inspect_recording
