"""Fixed effects with any number of levels, which are projected out of the other terms and never made terms themselves.

By the theorem of Frisch, Waugh and Lovell, the other terms keep their estimates, Hessian and scores once each is
replaced by what the effects leave of it, under the weights at the optimum. The usual fit and its inference then run on
those.
"""

from surefit.glm.absorption.within import Absorption, absorb

__all__ = ["Absorption", "absorb"]
