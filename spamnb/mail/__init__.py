"""One message: its headers, parts and text. What only HTML needs loads on first use."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.mail import html, html_limits
else:
    __getattr__ = submodules(__name__)

__all__ = ["html", "html_limits"]
