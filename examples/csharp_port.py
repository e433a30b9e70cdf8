"""The C# tutorial's program, line by line on `Matrix`. A comment gives the C# form of the line below it.

python examples/csharp_port.py [BostonHousing.csv]
"""

import math
import sys
from pathlib import Path

from linreg import Matrix

LEARNING_RATE = 0.0005
ITERATIONS = 48_000
PRINT_EVERY = 2_000
TRAIN_RATIO = 0.7
SEED = 251113


def get_data(path):
    # float[,] data = LoadCsv(path);
    data = Matrix.load_csv(path, dtype="float32")
    # int features = data.GetLength(1) - 1;
    features = data.get_length(1) - 1
    # data.Standardize(0..features);
    data.standardize(slice(0, features))
    # data.PermuteInPlace(Seed);
    data.permute_in_place(SEED)
    # return data.SplitRowsByRatio(TrainRatio);
    return data.split_rows_by_ratio(TRAIN_RATIO)


def features_and_target(data):
    """The features with a last column of ones for the bias, and the target."""
    rows, features = data.get_length(0), data.get_length(1) - 1
    # float[,] x = new float[rows, features + 1];
    x = Matrix.zeros(rows, features + 1, dtype="float32")
    for i in range(rows):
        for j in range(features):
            x[i, j] = data[i, j]
        x[i, features] = 1
    return x, data.get_column(features)


def learn(x, y, show=print):
    # float[,] ab = new float[x.GetLength(1), 1];
    ab = Matrix.zeros(x.get_length(1), 1, dtype="float32")
    # float[,] xT = x.Transpose();
    x_t = x.transpose()
    # float twoOverN = 2.0f / x.GetLength(0);
    two_over_n = 2 / x.get_length(0)
    for iteration in range(1, ITERATIONS + 1):
        # float[,] predictions = x.MultiplyDot(ab);
        predictions = x.multiply_dot(ab)
        # float[,] errors = predictions.Subtract(y);
        errors = predictions.subtract(y)
        # float[,] delta = xT.MultiplyDot(errors).Multiply(twoOverN);
        delta = x_t.multiply_dot(errors).multiply(two_over_n)
        # ab = ab.Subtract(delta.Multiply(LearningRate));
        ab = ab.subtract(delta.multiply(LEARNING_RATE))
        if iteration % PRINT_EVERY == 0:
            # float mse = errors.Power(2).Mean();
            mse = errors.power(2).mean()
            if not math.isfinite(mse):
                sys.exit(f"The loss is no longer a number at iteration {iteration}.")
            show(
                f"Iteration: {iteration:6} | MSE: {mse:8.5f} | a1: {ab[0, 0]:8.4f} | a2: {ab[1, 0]:8.4f}"
                f" | a3: {ab[2, 0]:8.4f} | ... | b: {ab[-1, 0]:8.4f}"
            )
    return ab


def main(path=Path(__file__).parent.parent / "data" / "boston.csv"):
    training, test = get_data(path)
    ab = learn(*features_and_target(training))

    print("\n--- Training Complete (Matrices with Bias on Boston Data) ---\nLearned parameters:")
    for i in range(ab.get_length(0) - 1):
        print(f" a{i + 1:<2} = {ab[i, 0]:8.4f}")
    print(f" b   = {ab[-1, 0]:8.4f}")

    x, y = features_and_target(test)
    # float[,] predictions = x.MultiplyDot(ab);
    predictions = x.multiply_dot(ab)
    rows = predictions.get_length(0)
    print(f"\nSample predictions vs actual values:\n\n{'Sample No':>14}{'Predicted':>14}{'Actual':>14}\n")
    for i in (0, 1, 2, rows - 3, rows - 2, rows - 1):
        print(f"{i + 1:14}{predictions[i, 0]:14.4f}{y[i, 0]:14.4f}")
    # float mse = y.Subtract(predictions).Power(2).Mean();
    print(f"\nMSE on test data: {y.subtract(predictions).power(2).mean():8.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
