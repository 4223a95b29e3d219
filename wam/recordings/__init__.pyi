from .loading import Recordings as Recordings
from .loading import load_recordings as load_recordings
from .options import ReadOptions as ReadOptions
from .recording import Recording as Recording
