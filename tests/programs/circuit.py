"""A diode circuit by nodal analysis: Newton's method at rest, then its response to a signal."""

import logging
import math

import numpy as np

log = logging.getLogger(__name__)
THERMAL_VOLTAGE = 0.02585


class NoConvergence(Exception):
    pass


def stamp(matrix, a, b, admittance):
    for row, column, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
        matrix[row][column] += sign * admittance


def resistor(ohms, volts):
    return volts / ohms, 1 / ohms


def diode(ideality, volts, saturation=1e-9):
    scale = ideality * THERMAL_VOLTAGE
    growth = math.exp(volts / scale)
    return saturation * (growth - 1), saturation * growth / scale


DEVICES = {"R": resistor, "D": diode, "I": lambda amperes, volts: (-amperes / 100, 0.0)}


def linearise(netlist, values, volts):
    index = {name: k for k, name in enumerate(volts)}
    jacobian, residual = np.zeros((len(index),) * 2), np.zeros(len(index))
    for name, plus, minus in netlist:
        if name.startswith("C"):
            continue
        current, conductance = DEVICES[name[0]](values[name], volts[plus] - volts[minus])
        residual[[index[plus], index[minus]]] += current, -current
        stamp(jacobian, index[plus], index[minus], conductance)
    return jacobian, residual, index


def operating_point(netlist, values):
    nodes = sorted({node for _, *ends in netlist for node in ends} - {"ground"})
    volts = dict.fromkeys(["ground", *nodes], 0.0)
    for iteration in range(100):
        jacobian, residual, _ = linearise(netlist, values, volts)
        step = np.linalg.solve(jacobian[1:, 1:], -residual[1:])
        for node, change in zip(nodes, np.clip(step, -0.1, 0.1), strict=True):
            volts[node] += change
        if np.allclose(step, 0, atol=1e-13):
            log.debug("converged in %d steps to %s", iteration, volts)
            break
    else:
        raise NoConvergence(volts)
    return volts


def loss(values, netlist, frequencies):
    volts = operating_point(netlist, values)
    conductances, _, index = linearise(netlist, values, volts)
    gains = []
    for omega in 2 * np.pi * frequencies:
        admittances = conductances.astype(complex)
        for name, plus, minus in filter(lambda part: part[0][0] == "C", netlist):
            stamp(admittances, index[plus], index[minus], 1j * omega * values[name] * 1e-6)
        response = np.linalg.inv(admittances[1:, 1:])[:, index["in"] - 1]
        gains += [20 * math.log10(abs(response[index["out"] - 1] / response[index["in"] - 1]))]
    return np.var(gains) + (volts["out"] - 0.3) ** 2


def inputs(rng):
    netlist = [("I1", "in", "ground"), ("R1", "in", "ground"), ("D1", "in", "mid")]
    netlist += [("R2", "mid", "out"), ("R3", "out", "ground"), ("C1", "out", "ground")]
    values = {"I1": 1.0, "R1": 150.0, "D1": 1.5, "R2": 100.0, "R3": 300.0, "C1": 2.0}
    values = {name: value * rng.uniform(0.9, 1.1) for name, value in values.items()}
    return values, netlist, np.logspace(2, 4, 4)
