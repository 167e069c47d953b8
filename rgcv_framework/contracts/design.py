"""Everything about the data except their values."""

from dataclasses import dataclass

from .layout import Layout
from .noise import Noise

__all__ = ["Design", "Layout"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Design(Layout):
    """What a family is told: the layout and the fitted noise, never y.

    Attributes:
        noise: Its `sigma` is always positive, but only a rough scale unless `noise.known`.
        joint_channels: Whether the channels are colours of one scene. If not, none may affect another's fit.
    """

    noise: Noise
    joint_channels: bool = True
