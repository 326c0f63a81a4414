"""Functions that deal with files, settings and foreign memory, not with numbers."""

import numpy as np

READS = "It reads a file or text, so nothing that needs a derivative goes in."
WRITES = "It writes a file and returns nothing. What is read back is a constant."
SETTINGS = "It reads or changes NumPy's settings, or describes NumPy itself."


REASONS = {
    **dict.fromkeys([np.load, np.loadtxt, np.genfromtxt, np.fromregex], READS),
    **dict.fromkeys([np.fromfile, np.fromstring], READS),
    **dict.fromkeys([np.save, np.savetxt, np.savez, np.savez_compressed], WRITES),
    **dict.fromkeys([np.get_printoptions, np.set_printoptions, np.printoptions], SETTINGS),
    **dict.fromkeys([np.geterr, np.seterr, np.geterrcall, np.seterrcall], SETTINGS),
    **dict.fromkeys([np.getbufsize, np.setbufsize, np.get_include, np.info, np.test], SETTINGS),
    **dict.fromkeys([np.show_config, np.show_runtime], SETTINGS),
}
