"""Multi-camera gait recognition in JAX.

Names load on first use, so that image workers need not import JAX, nor JAX users an image library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
