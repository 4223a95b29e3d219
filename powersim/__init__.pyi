from .cases.case import Case as Case
from .cases.loading import load_case as load_case
from .datasets.export import save_run as save_run
from .datasets.export import write_csv as write_csv
from .datasets.generation import Generated as Generated
from .datasets.generation import generate as generate
from .datasets.reader import Dataset as Dataset
from .datasets.reader import Scenario as Scenario
from .datasets.reader import open_dataset as open_dataset
from .datasets.study import Study as Study
from .datasets.study import load_study as load_study
from .engine.events import Fault as Fault
from .engine.events import GeneratorTrip as GeneratorTrip
from .engine.events import LineTrip as LineTrip
from .engine.events import LoadStep as LoadStep
from .engine.events import ReferenceStep as ReferenceStep
from .engine.modes import ModalAnalysis as ModalAnalysis
from .engine.modes import Mode as Mode
from .engine.modes import find_modes as find_modes
from .engine.simulation import Run as Run
from .engine.simulation import SimulationError as SimulationError
from .engine.simulation import simulate as simulate
from .network.flow import PowerFlow as PowerFlow
from .network.flow import power_flow as power_flow
from .support.errors import InputError as InputError
from .traces import Traces as Traces

__version__: str
