"""The Elman simultaneous recurrent network, its fitness, and the paper's two-step training."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
