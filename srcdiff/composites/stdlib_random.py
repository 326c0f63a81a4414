"""The standard library's `random`. Each makes the same draws, on constants."""

from random import Random

from srcdiff.rules.registry import composite


@composite(Random.uniform)
def uniform(self, a, b):
    return a + (b - a) * float(self.random())


@composite(Random.gauss)
def gauss(self, mu=0.0, sigma=1.0):
    return mu + float(self.gauss(0.0, 1.0)) * sigma


@composite(Random.normalvariate)
def normalvariate(self, mu=0.0, sigma=1.0):
    return mu + float(self.normalvariate(0.0, 1.0)) * sigma


@composite(Random.expovariate)
def expovariate(self, lambd=1.0):
    return float(self.expovariate(1.0)) / lambd


@composite(Random.choice)
def choice(self, seq):
    return seq[int(self.choice(range(len(seq))))]


@composite(Random.sample)
def sample(self, population, k):
    return [population[int(position)] for position in self.sample(range(len(population)), k)]
