"""Enrol people in a gallery file and identify their clips. See docs/enrolment.md."""
