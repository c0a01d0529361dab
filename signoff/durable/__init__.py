"""What makes the development server survive a crash. It runs inside that server.

`signoff up` names the three entry points of `wiring` in the configuration that it generates.
"""
