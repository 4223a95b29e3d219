"""Designing a wide-area damping controller. docs/control.md outlines the method."""
