from .datasets.reader import Dataset as Dataset
from .datasets.reader import Scenario as Scenario
from .datasets.reader import open_dataset as open_dataset
from .support.errors import InputError as InputError
from .traces import Traces as Traces

__version__: str
