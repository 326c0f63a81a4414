"""Elementwise operations. Ties and kinks go as in `tf.GradientTape`."""

import math

import tensorflow as tf

from srcdiff.interop.tensorflow.helpers import as_dtype_of, is_real, select, unbroadcast
from srcdiff.rules.registry import adjoint, constant, d, elementwise, linear, tangent_

#: Nothing here is public.
__all__: list[str] = []

constant(is_real)


@elementwise(tf.add)
def add(z, x, y, name=None):
    d[x] = d[z]
    d[y] = d[z]


@elementwise(tf.subtract)
def subtract(z, x, y, name=None):
    d[x] = d[z]
    d[y] = -d[z]


@elementwise(tf.multiply)
def multiply(z, x, y, name=None):
    d[x] = d[z] * y
    d[y] = d[z] * x


@elementwise(tf.divide, tf.truediv, tf.realdiv)
def divide(z, x, y, name=None):
    d[x] = d[z] / y
    d[y] = -(d[z] / y) * z


@elementwise(tf.math.divide_no_nan)
def divide_no_nan(z, x, y, name=None):
    quotient = tf.math.divide_no_nan(as_dtype_of(d[z], z), as_dtype_of(y, z))
    d[x] = quotient
    d[y] = -quotient * z


@elementwise(tf.math.floormod)
def floormod(z, x, y, name=None):
    d[x] = d[z]
    d[y] = -d[z] * (x // y)


@elementwise(tf.math.squared_difference)
def squared_difference(z, x, y, name=None):
    d[x] = 2 * d[z] * (x - y)
    d[y] = -2 * d[z] * (x - y)


@elementwise(tf.pow)
def power(z, x, y, name=None):
    if isinstance(y, (int, float)) and y != 0:
        d[x] = d[z] * y * x ** (y - 1)
    else:
        # Lowering an exponent of 0 would give 0 * inf at a base of 0.
        exponent = as_dtype_of(y, z)
        d[x] = d[z] * exponent * x ** select(exponent != 0, exponent - 1, z)
    base = as_dtype_of(x, z)
    d[y] = d[z] * z * tf.math.log(tf.where(base > 0, base, tf.ones_like(base)))


@elementwise(tf.atan2)
def atan2(z, y, x, name=None):
    d[y] = d[z] * x / (x * x + y * y)
    d[x] = -d[z] * y / (x * x + y * y)


@elementwise(tf.maximum)
def maximum(z, x, y, name=None):
    d[x] = select(x >= y, d[z], z)
    d[y] = select(x < y, d[z], z)


@elementwise(tf.minimum)
def minimum(z, x, y, name=None):
    d[x] = select(x <= y, d[z], z)
    d[y] = select(x > y, d[z], z)


@elementwise(tf.clip_by_value)
def clip(y, t, clip_value_min, clip_value_max, name=None):
    capped = tf.minimum(t, clip_value_max)
    d[t] = select((t <= clip_value_max) & (capped >= clip_value_min), d[y], y)
    d[clip_value_max] = select((t > clip_value_max) & (capped >= clip_value_min), d[y], y)
    d[clip_value_min] = select(capped < clip_value_min, d[y], y)


@elementwise(tf.where, constants=("condition",))
def where(z, condition, x=None, y=None, name=None):
    d[x] = select(condition, d[z], z)
    d[y] = select(tf.logical_not(condition), d[z], z)


@elementwise(select, constants=("mask", "like"))
def selected(y, mask, value, like):
    d[value] = select(mask, d[y], y)


@elementwise(tf.identity)
def identity(y, input, name=None):
    d[input] = d[y]


@elementwise(tf.negative)
def negative(y, x, name=None):
    d[x] = -d[y]


@elementwise(tf.abs)
def absolute(y, x, name=None):
    d[x] = d[y] * tf.sign(x)


@elementwise(tf.square)
def square(y, x, name=None):
    d[x] = 2 * d[y] * x


@elementwise(tf.sqrt)
def sqrt(y, x, name=None):
    d[x] = 0.5 * d[y] / y


@elementwise(tf.math.rsqrt)
def rsqrt(y, x, name=None):
    d[x] = -0.5 * d[y] * y * y * y


@elementwise(tf.math.reciprocal)
def reciprocal(y, x, name=None):
    d[x] = -d[y] * y * y


@elementwise(tf.exp)
def exp(y, x, name=None):
    d[x] = d[y] * y


@elementwise(tf.math.expm1)
def expm1(y, x, name=None):
    d[x] = d[y] * tf.exp(x)


@elementwise(tf.math.log)
def log(y, x, name=None):
    d[x] = d[y] / x


@elementwise(tf.math.log1p)
def log1p(y, x, name=None):
    d[x] = d[y] / (1 + x)


@elementwise(tf.sin)
def sin(y, x, name=None):
    d[x] = d[y] * tf.cos(x)


@elementwise(tf.cos)
def cos(y, x, name=None):
    d[x] = -d[y] * tf.sin(x)


@elementwise(tf.tan)
def tan(y, x, name=None):
    d[x] = d[y] * (1 + y * y)


@elementwise(tf.asin)
def asin(y, x, name=None):
    d[x] = d[y] / tf.sqrt(1 - x * x)


@elementwise(tf.acos)
def acos(y, x, name=None):
    d[x] = -d[y] / tf.sqrt(1 - x * x)


@elementwise(tf.atan)
def atan(y, x, name=None):
    d[x] = d[y] / (1 + x * x)


@elementwise(tf.sinh)
def sinh(y, x, name=None):
    d[x] = d[y] * tf.cosh(x)


@elementwise(tf.cosh)
def cosh(y, x, name=None):
    d[x] = d[y] * tf.sinh(x)


@elementwise(tf.tanh)
def tanh(y, x, name=None):
    d[x] = d[y] * (1 - y * y)


@elementwise(tf.asinh)
def asinh(y, x, name=None):
    d[x] = d[y] / tf.cosh(y)


@elementwise(tf.acosh)
def acosh(y, x, name=None):
    d[x] = d[y] / tf.sinh(y)


@elementwise(tf.atanh)
def atanh(y, x, name=None):
    d[x] = d[y] / (1 - x * x)


@elementwise(tf.sigmoid)
def sigmoid(y, x, name=None):
    d[x] = d[y] * y * (1 - y)


@elementwise(tf.math.log_sigmoid)
def log_sigmoid(y, x, name=None):
    d[x] = d[y] * tf.sigmoid(-x)


@elementwise(tf.math.erf)
def erf(y, x, name=None):
    d[x] = d[y] * (2 / math.sqrt(math.pi)) * tf.exp(-x * x)


@elementwise(tf.math.erfc)
def erfc(y, x, name=None):
    d[x] = -d[y] * (2 / math.sqrt(math.pi)) * tf.exp(-x * x)


@elementwise(tf.math.lgamma)
def lgamma(y, x, name=None):
    d[x] = d[y] * tf.math.digamma(x)


@elementwise(tf.nn.softplus)
def softplus(y, features, name=None):
    d[features] = d[y] * tf.sigmoid(features)


@elementwise(tf.nn.relu)
def relu(y, features, name=None):
    d[features] = select(y > 0, d[y], y)


@elementwise(tf.nn.relu6)
def relu6(y, features, name=None):
    d[features] = select((y > 0) & (y < 6), d[y], y)


@elementwise(tf.nn.elu)
def elu(y, features, name=None):
    d[features] = d[y] * tf.where(y < 0, y + 1, tf.ones_like(y))


@elementwise(tf.nn.leaky_relu)
def leaky_relu(y, features, alpha=0.2, name=None):
    # TensorFlow holds `alpha` as a float32.
    slope = as_dtype_of(tf.cast(alpha, tf.float32), y)
    d[features] = d[y] * tf.where(features > 0, tf.ones_like(y), slope)


@elementwise(tf.nn.sigmoid_cross_entropy_with_logits)
def sigmoid_cross_entropy(y, labels=None, logits=None, name=None):
    d[logits] = d[y] * (tf.sigmoid(logits) - labels)
    d[labels] = -d[y] * logits


@adjoint(tf.cast)
def cast(y, x, dtype, name=None):
    d[x] = unbroadcast(select(is_real(y), d[y], y), x)


@tangent_(tf.cast)
def cast_tangent(y, x, dtype, name=None):
    d[y] = select(is_real(y), tf.cast(d[x], dtype), y)


@adjoint(tf.convert_to_tensor)
def convert(y, value, dtype=None, dtype_hint=None, name=None):
    d[value] = d[y]


@adjoint(unbroadcast, constants=("like",))
def summed(y, gradient, like):
    d[gradient] = unbroadcast(d[y], gradient)


@adjoint(as_dtype_of, constants=("like",))
def converted(y, value, like):
    d[value] = unbroadcast(d[y], value)


linear(tf.convert_to_tensor, "value")
linear(unbroadcast, "gradient")
linear(as_dtype_of, "value")
