"""`scipy.special`."""

import numpy as np
from scipy import special

from srcdiff.runtime.numerics import orders
from support.samples import sample, uniform

#: By name, an interval inside the domain, for the functions that take complex numbers too.
HOLOMORPHIC = {
    **dict.fromkeys(["erf", "erfc", "erfcx", "erfi", "dawsn", "ndtr", "expm1", "airy"], (-1, 1.5)),
    **dict.fromkeys(["gamma", "loggamma", "log1p", "exp1", "expi", "lambertw"], (0.5, 3)),
    **{"rgamma": (-2, 2), "log_ndtr": (-8, 3), "wofz": (-1, 1)},
}
REAL = {
    **dict.fromkeys(["expit", "log_expit", "softplus", "exprel", "exp2", "exp10"], (-2, 2)),
    **dict.fromkeys(["j0", "j1", "i0", "i1", "i0e", "i1e", "gammaln", "digamma"], (-1.9, 3)),
    **dict.fromkeys(["y0", "y1", "k0", "k1", "k0e", "k1e", "entr", "cbrt"], (0.5, 3)),
    **dict.fromkeys(["erfinv", "erfcinv", "ndtri", "logit", "ellipk", "ellipe"], (0.1, 0.9)),
    "ndtri_exp": (-30, -0.5),
    **dict.fromkeys(["sindg", "cosdg"], (-200, 200)),
}
for name, domain in (HOLOMORPHIC | REAL).items():
    sample(getattr(special, name), uniform(*domain, 5), complex=name in HOLOMORPHIC)

#: The parameters that come before the argument.
LEADING = {
    **dict.fromkeys(["jv", "yv", "iv", "kv", "ive", "kve", "hankel1", "hankel2"], (1.5,)),
    **dict.fromkeys(["yn", "kn", "polygamma", "zeta"], (2,)),
    **dict.fromkeys(["gammainc", "gammaincc", "gammaincinv", "gammainccinv"], (2.5,)),
    **dict.fromkeys(["stdtr", "stdtrit"], (2.5,)),
    **dict.fromkeys(["betainc", "betaincc", "betaincinv", "betainccinv", "hyp1f1"], (2.5, 1.5)),
    **{f"spherical_{kind}n": (np.arange(3),) for kind in "jyik"},
    **{f"eval_{name}": (np.array([0, 1, 4]),) for name in ("legendre", "chebyt", "laguerre")},
    **dict.fromkeys(["eval_hermite", "eval_hermitenorm", "expn"], (np.array([0, 1, 4]),)),
    **dict.fromkeys(["eval_gegenbauer", "eval_genlaguerre"], (np.array([0, 1, 4]), 0.7)),
    "hyp2f1": (0.5, 1.2, 2.5),
}
for name, leading in LEADING.items():
    sample(
        getattr(special, name),
        lambda r, leading=leading: (*leading, r.uniform(0.3, 0.8, 3)),
        wrt=(len(leading),),
    )
sample(special.jv, uniform(0.3, 0.8, 3), call=lambda z: special.jv([0, 1, 2], z))
sample(
    special.eval_legendre, uniform(0.3, 0.8, 3), call=lambda x: special.eval_legendre(range(3), x)
)
sample(special.spherical_jn, lambda r: (2, r.normal(size=3), True), wrt=(1,), complex=True)

for name in (
    *("beta", "betaln", "poch", "binom", "owens_t", "xlogy", "xlog1py", "rel_entr", "kl_div"),
    *("huber", "pseudo_huber", "boxcox", "boxcox1p", "inv_boxcox", "inv_boxcox1p"),
):
    sample(
        getattr(special, name),
        lambda r: (r.uniform(0.6, 2, (2, 3)), r.uniform(0.3, 1.5, 3)),
        wrt=(0, 1),
    )
sample(special.voigt_profile, lambda r: (r.normal(size=4), 0.7, 0.4), wrt=(0, 1, 2))
sample(special.multigammaln, uniform(2, 4, 3), keywords={"d": 3})

# Points at which the textbook formulas are 0 / 0 or cancel.
sample(special.boxcox, lambda r: (r.uniform(0.5, 3, 3), 0.0), wrt=(0, 1))
sample(special.rgamma, lambda r: (np.array([0.0, -1.0, -2.0]),))
sample(special.xlogy, lambda r: (np.zeros(2), r.uniform(1, 2, 2)), wrt=(0, 1))
for function in (special.exprel, special.j1, special.i1, special.ellipk):
    sample(function, lambda r: (np.zeros(2),))
sample(special.log_ndtr, lambda r: (np.array([-200.0, 40.0]),), single=False)

for keywords in ({}, {"axis": 1}, {"axis": (0, 2), "keepdims": True}):
    sample(special.logsumexp, uniform(-2, 2, (2, 3, 2)), keywords=keywords)
sample(
    special.logsumexp,
    lambda r: (r.normal(size=3), r.normal(size=(2, 3))),
    wrt=(0, 1),
    call=lambda a, b: special.logsumexp(a, -1, b, return_sign=True),
)
sample(
    special.logsumexp, lambda r: (0.5, 1.5), wrt=(0, 1), call=lambda a, b: special.logsumexp([a, b])
)
for function in (special.softmax, special.log_softmax):
    for keywords in ({}, {"axis": 0}):
        sample(function, uniform(-2, 2, (2, 3)), keywords=keywords)

# In the shape or the order too.
for name in ("jv", "yv", "iv", "kv", "ive", "kve", "hankel1", "gammainc", "gammaincc", "stdtr"):
    sample(getattr(special, name), lambda r: (1.3, np.array([0.4, 2.0, 6.0])), wrt=(0, 1))
for name in ("gammaincinv", "gammainccinv", "stdtrit"):
    sample(getattr(special, name), lambda r: (2.5, np.array([0.2, 0.9])), wrt=(0, 1))
for name in ("betainc", "betaincc", "betaincinv", "betainccinv"):
    sample(getattr(special, name), lambda r: (2.5, 0.7, np.array([0.2, 0.9])), wrt=(0, 1, 2))
sample(special.stdtr, lambda r: (3.0, np.array([0.0, -1.5])), wrt=(0, 1))
sample(orders.gamma_tail, lambda r: (1.3, np.array([0.4, 6.0]), 2), wrt=(0, 1), single=False)
sample(orders.beta_tail, lambda r: (2.5, 0.7, r.normal(size=2), 1, 1), wrt=(0, 1, 2), single=False)
sample(
    orders.by_order,
    lambda r: (1.3, np.array([0.4, 3.0])),
    wrt=(0, 1),
    call=lambda v, z: orders.by_order(special.kv, v, z, 1),
    single=False,
)
sample(
    special.sph_harm_y,
    lambda r: (3, np.arange(-3, 4)[:, None], np.array([0.4, 2.0, 4.0]), 0.3),
    wrt=(2, 3),
    single=False,
)
