"""Runs the example in a docstring."""

import doctest
import inspect

import numpy as np

import hub


def check_example(public):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {"hub": hub, "np": np}, "", None, None)
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert attempted and not failed, "".join(report)
