#include <algorithm>
#include <vector>

#include "weights.h"

// A padded convolution of 3 by 3, a ReLU, and the largest of each 2 by 2.
static std::vector<float> block(int side, int inputs, int outputs, const float *x, const float *w, const float *b) {
  int half = side / 2;
  std::vector<float> pooled(outputs * half * half, 0.0f);
  for (int map = 0; map < outputs; map++)
    for (int row = 0; row < side; row++)
      for (int column = 0; column < side; column++) {
        float sum = b[map];
        for (int input = 0; input < inputs; input++)
          for (int i = std::max(row - 1, 0); i <= std::min(row + 1, side - 1); i++)
            for (int j = std::max(column - 1, 0); j <= std::min(column + 1, side - 1); j++)
              sum += x[(input * side + i) * side + j] * w[((map * inputs + input) * 3 + i - row + 1) * 3 + j - column + 1];
        float &largest = pooled[(map * half + row / 2) * half + column / 2];
        largest = std::max(largest, sum);
      }
  return pooled;
}

void classify(int side, Weights weights, const float *image, float *scores) {
  auto first = block(side, COLOURS, FIRST_MAPS, image, weights.w1, weights.b1);
  auto second = block(side / 2, FIRST_MAPS, SECOND_MAPS, first.data(), weights.w2, weights.b2);
  for (int label = 0; label < CLASSES; label++) {
    scores[label] = weights.b3[label];
    for (size_t i = 0; i < second.size(); i++) scores[label] += second[i] * weights.w3[label * second.size() + i];
  }
}
