#pragma once

// Two convolutions of 3 by 3, each with a ReLU and a pooling, and then a fully connected layer.
constexpr int COLOURS = 3, FIRST_MAPS = 8, SECOND_MAPS = 16, CLASSES = 10;

struct Weights {
  const float *w1, *b1, *w2, *b2, *w3, *b3;
};
