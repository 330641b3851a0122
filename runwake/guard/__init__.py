"""An admission webhook that refuses nothing. When in doubt, it leaves a request as it is."""
