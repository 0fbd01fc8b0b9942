"""The release's version. The wheel and the C library take theirs from here."""

VERSION = "0.5.0"
