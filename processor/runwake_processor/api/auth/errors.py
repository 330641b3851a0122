"""Why a token is refused. The caller is told, so no message quotes the token."""


class BadTokenError(Exception):
    """It proves nothing, and trying again will not help."""


class ForeignTokenError(BadTokenError):
    """It does not claim to be an ID token for runwake, so it may be a cluster's."""
