"""The library functions that have no rule, and yet touch nothing but their arguments.

They are listed by name, since their modules may not have been imported. Only pure functions are
tried on samples, merged, moved or dropped. Any other call may print or write a file, so it runs
once, in its place, and its result has no known type. A missing name only costs speed.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Any

import numpy as np

#: Modules that hold only mathematics, with the names in them that do more.
WHOLE_MODULES = {
    **dict.fromkeys(("math", "cmath", "numpy.fft", "numpy.linalg", "numpy.lib.scimath"), "test"),
    **dict.fromkeys(("scipy.signal.windows", "scipy.spatial.distance"), "test"),
    **{
        f"numpy.polynomial.{family}": ""
        for family in ("polynomial", "chebyshev", "legendre", "laguerre", "hermite", "hermite_e")
    },
    "operator": "call",
    "scipy.constants": "test find",
    "scipy.special": "test seterr geterr errstate",
}
#: Functions of other modules that have no rule, and are common in set-up code.
NAMED = {
    "numpy": """
        asmatrix bmat broadcast dtype finfo frombuffer fromstring iinfo matrix ndarray ndindex
        nditer recarray
    """,
    "numpy.lib.array_utils": "normalize_axis_index normalize_axis_tuple",
    "numpy.lib.stride_tricks": "as_strided",
    "scipy.fft": """
        fftfreq fht fhtoffset hfft2 hfftn ifht ihfft2 ihfftn next_fast_len prev_fast_len rfftfreq
    """,
    "scipy.integrate": "cumulative_simpson lebedev_rule newton_cotes quad",
    "scipy.interpolate": """
        Akima1DInterpolator InterpolatedUnivariateSpline PPoly PchipInterpolator UnivariateSpline
        griddata krogh_interpolate lagrange make_lsq_spline make_smoothing_spline pade
        pchip_interpolate splev splint splrep
    """,
    "scipy.linalg": """
        bandwidth cdf2rdf cho_solve_banded cholesky_banded companion convolution_matrix coshm cosm
        dft diagsvd eig eig_banded eigh_tridiagonal eigvals_banded eigvalsh_tridiagonal fiedler
        hadamard helmert hessenberg hilbert invhilbert invpascal ishermitian issymmetric ldl leslie
        matmul_toeplitz matrix_balance null_space orth orthogonal_procrustes pascal polar qz rq
        schur sinhm sinm solve_circulant solve_continuous_are solve_discrete_are subspace_angles
        tanhm tanm
    """,
    "scipy.ndimage": """
        binary_closing binary_dilation binary_erosion binary_fill_holes binary_opening
        center_of_mass distance_transform_cdt distance_transform_edt generate_binary_structure
        grey_closing grey_dilation grey_erosion grey_opening label maximum_filter maximum_filter1d
        maximum_position median_filter minimum_filter minimum_filter1d minimum_position
        percentile_filter rank_filter sum_labels
    """,
    "scipy.optimize": """
        linear_sum_assignment nnls rosen rosen_der rosen_hess rosen_hess_prod
    """,
    "scipy.signal": """
        argrelmax argrelmin bessel bilinear butter buttord cheb1ord cheb2ord cheby1 cheby2 chirp
        coherence cont2discrete correlation_lags csd decimate deconvolve detrend ellip ellipord
        find_peaks firls firwin firwin2 freqs freqz freqz_sos freqz_zpk gausspulse get_window
        group_delay hilbert iirfilter iirnotch iirpeak istft kaiserord lfiltic lombscargle medfilt
        medfilt2d peak_prominences peak_widths periodogram resample resample_poly savgol_coeffs
        sawtooth sos2tf sosfilt_zi sosfreqz spectrogram square ss2tf stft tf2sos tf2ss tf2zpk
        unit_impulse upfirdn welch wiener zpk2sos zpk2tf
    """,
    "scipy.sparse": """
        find isspmatrix isspmatrix_bsr isspmatrix_coo isspmatrix_csc isspmatrix_csr isspmatrix_dia
        isspmatrix_dok isspmatrix_lil kronsum
    """,
    "scipy.sparse.csgraph": """
        connected_components dijkstra floyd_warshall laplacian minimum_spanning_tree
        reverse_cuthill_mckee shortest_path
    """,
    "scipy.sparse.linalg": "inv matrix_power spilu",
    "scipy.spatial": "minkowski_distance minkowski_distance_p procrustes",
    "scipy.stats": """
        circmean circstd circvar energy_distance gstd hmean iqr kendalltau kurtosis linregress
        median_abs_deviation mode moment pearsonr percentileofscore pmean rankdata
        scoreatpercentile sem skew spearmanr tmean trim_mean tstd tvar variation
        wasserstein_distance zmap
    """,
}
#: The methods of the libraries' own objects. Some write to the object, which is an argument.
METHODS_BY_OWNER = {
    "arrays": """
        all any argmax argmin argpartition argsort astype byteswap choose clip compress conj
        conjugate copy cumprod cumsum diagonal dot fill flatten getfield item max mean min nonzero
        partition prod put ravel repeat reshape resize round searchsorted setfield setflags sort
        squeeze std sum swapaxes take to_device tobytes tolist trace transpose var view
    """,
    "numbers": """
        as_integer_ratio bit_count bit_length hex is_integer to_bytes
    """,
    "ufuncs": """
        accumulate at outer reduce reduceat
    """,
    "matrices": """
        arcsin arcsinh arctan arctanh asformat asfptype ceil count_nonzero deg2rad eliminate_zeros
        expm1 floor getH getcol getformat getnnz getrow log1p maximum minimum multiply nanmax
        nanmin power prune rad2deg rint setdiag sign sin sinh sort_indices sorted_indices sqrt
        sum_duplicates tan tanh toarray tobsr tocoo tocsc tocsr todense todia todok tolil trunc
        getA getA1 getI getT ptp
    """,
    "factors and curves": """
        solve antiderivative deriv derivative design_matrix derivatives get_coeffs get_knots integ
        integral integrate roots
    """,
    "rotations": """
        apply as_euler as_matrix as_mrp as_quat as_rotvec inv magnitude
    """,
    "distributions": """
        cdf entropy interval isf logcdf logpdf logpmf logsf median moment pdf pmf ppf rvs sf stats
        support ccdf evaluate iccdf icdf logccdf
    """,
}
METHODS = frozenset(" ".join(METHODS_BY_OWNER.values()).split())
#: What a generator of random numbers does, apart from drawing.
NOT_DRAWS = frozenset({"seed", "set_state", "get_state", "spawn"})

_homes: dict[str, list[str]] = defaultdict(list)
for _module, _names in NAMED.items():
    for _name in _names.split():
        _homes[_name].append(_module)


def is_pure_method(name: str) -> bool:
    return name in METHODS or (name.startswith("__") and name.endswith("__"))


def is_known_function(function: Any, name: str) -> bool:
    """Whether a callable of NumPy, SciPy or the standard library is known to be pure."""
    if isinstance(function, np.ufunc):
        # One that `np.frompyfunc` made runs the user's code.
        return any("O" not in signature for signature in function.types) or not function.types
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return is_known_function(owner, "")
    if isinstance(function, type) and issubclass(function, np.generic):
        return True
    whole = (module for module, others in WHOLE_MODULES.items() if name not in others.split())
    modules = (sys.modules.get(module) for module in (*_homes.get(name, ()), *whole))
    if any(vars(module).get(name) is function for module in modules if module):
        return True
    is_method = "." in getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
    return is_method and is_pure_method(name)
