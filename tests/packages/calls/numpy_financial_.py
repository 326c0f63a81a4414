"""numpy-financial: loans and cash flows."""

import numpy_financial as npf

from support.wrappers import near

FLOWS = [-100.0, 39.0, 59.0, 55.0, 20.0]


@near(0.08, FLOWS)
def present_value(rate, flows):
    return npf.npv(rate, flows)


@near(FLOWS)
def internal_rate(flows):
    return npf.irr(flows)


@near(0.075, 20.0)
def interest_part(rate, loan):
    return npf.ipmt(rate / 12, 5, 180, loan) + npf.pmt(rate / 12, 180, loan)


@near(-3.5, 10.0)
def implied_rate(now, later):
    return npf.rate(10, 0, now, later, tol=1e-12)
