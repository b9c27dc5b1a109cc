"""Makes the tarball, the wheel and the source archive. See docs/install.md.

pip runs backend.py on the user's Python, which may be 3.9. scripts/package runs the rest on the
toolchain's.
"""
