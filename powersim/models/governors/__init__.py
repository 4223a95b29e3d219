"""Turbines and their governors. Each returns the shaft's input, which must start at `unit.tm0`.

A valve with a rate limit and a lag below 10 ms has its rate measured over 10 ms, as has GGOV1's acceleration
limiter, for which PSS/E uses its time step. A cross-compound governor drives its second machine too, each
shaft in p.u. of its own MBASE. WSIEG1's deadbands are p.u., and GGOV1 does not use RUP and RDOWN.
"""

from powersim.models.governors import gas, hydro, steam

__all__ = ["gas", "hydro", "steam"]
