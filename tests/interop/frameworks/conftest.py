import os

# JAX reads this when it starts, and its tests need a mesh.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
