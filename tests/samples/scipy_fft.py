"""`scipy.fft`."""

from scipy import fft

from support.samples import sample, uniform

GRID = uniform(-1, 1, (3, 4))

for name in ("fft", "ifft", "rfft", "irfft"):
    sample(getattr(fft, name), GRID, keywords={"n": 6, "workers": 1}, complex=name != "rfft")
    sample(getattr(fft, f"{name}2"), GRID, keywords={"norm": "ortho"})
    sample(getattr(fft, f"{name}n"), GRID, keywords={"s": (5,)})
for function in (fft.hfft, fft.ihfft, fft.fftshift, fft.ifftshift):
    sample(function, GRID)
for name in ("dct", "dst"):
    for kind in (1, 2, 3, 4):
        sample(getattr(fft, name), GRID, keywords={"type": kind, "axis": kind % 2})
    sample(getattr(fft, f"i{name}"), GRID, keywords={"n": 3, "norm": "ortho"}, complex=True)
    sample(getattr(fft, f"{name}n"), GRID, keywords={"norm": "forward"})
    sample(getattr(fft, f"i{name}n"), GRID, keywords={"type": 1, "s": (5,)})
for function in (fft.rfftn, fft.ifft2, fft.dctn):
    sample(function, GRID, keywords={"s": 5, "axes": 0})
