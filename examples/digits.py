"""Train a small convolutional network on scikit-learn's 8 by 8 images of digits."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import srcdiff
from srcdiff import nn


def predict(weights, images):
    features = nn.relu(nn.conv2d(images, weights["kernel"], padding="same") + weights["bias"])
    features = nn.max_pool(features, 2).reshape(len(images), -1)
    return features @ weights["readout"]


@srcdiff.value_and_grad
def loss(weights, images, labels):
    return np.mean(nn.sparse_softmax_cross_entropy(predict(weights, images), labels))


digits, rng = load_digits(), np.random.default_rng(0)
images, test_images, labels, test_labels = train_test_split(
    digits.images[..., None] / 16, digits.target, random_state=0
)
weights = {
    "kernel": rng.normal(0, 0.3, (3, 3, 1, 16)),
    "bias": np.zeros(16),
    "readout": rng.normal(0, 0.05, (4 * 4 * 16, 10)),
}
losses = []
for _ in trange(20, desc="Epochs"):
    for batch in np.array_split(rng.permutation(len(images)), 40):
        value, gradient = loss(weights, images[batch], labels[batch])
        weights = srcdiff.tree_map(lambda w, g: w - 0.2 * g, weights, gradient)
        losses.append(value)
guesses = predict(weights, test_images).argmax(axis=1)
accuracy = np.mean(guesses == test_labels)
print(f"Accuracy on {len(test_labels)} unseen images: {accuracy:.1%}")

left, right = plt.figure(figsize=(10, 3.5), layout="constrained").subfigures(1, 2)
curve = left.subplots()
curve.semilogy(losses, linewidth=0.7)
curve.set(xlabel="step", ylabel="loss of the batch")
right.suptitle("Unseen images, and what the network reads")
for axes, image, guess in zip(right.subplots(3, 6).flat, test_images, guesses, strict=False):
    axes.imshow(image, cmap="gray_r")
    axes.set(xlabel=guess, xticks=[], yticks=[])
plt.savefig("digits.png")
