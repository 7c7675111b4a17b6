#include <arm_compute/core/Helpers.h>
#include <arm_compute/graph.h>

#include <cstring>
#include <memory>

#include "weights.h"

namespace acl = arm_compute;
namespace frontend = arm_compute::graph::frontend;

// Calls `copy(row, offset, bytes)` for each row of a tensor, since the library may pad them.
template <typename Copy> void for_each_row(acl::ITensor &tensor, Copy copy) {
  const acl::TensorShape &shape = tensor.info()->tensor_shape();
  acl::Window rows;
  rows.use_tensor_dimensions(shape, acl::Window::DimY);
  size_t offset = 0;
  acl::execute_window_loop(rows, [&](const acl::Coordinates &at) {
    copy(tensor.ptr_to_element(at), offset, shape[0] * sizeof(float));
    offset += shape[0];
  });
}

struct Reader : acl::graph::ITensorAccessor {
  const float *from;
  explicit Reader(const float *from) : from(from) {}
  bool access_tensor(acl::ITensor &tensor) override {
    for_each_row(tensor, [&](uint8_t *row, size_t offset, size_t bytes) { std::memcpy(row, from + offset, bytes); });
    return true;
  }
};

struct Writer : acl::graph::ITensorAccessor {
  float *to;
  explicit Writer(float *to) : to(to) {}
  // A graph runs again and again until an accessor returns false.
  bool access_tensor(acl::ITensor &tensor) override {
    for_each_row(tensor, [&](uint8_t *row, size_t offset, size_t bytes) { std::memcpy(to + offset, row, bytes); });
    return false;
  }
};

class Network {
public:
  Network(unsigned side, Weights weights, const float *image, float *scores) {
    auto read = [](const float *from) { return std::make_unique<Reader>(from); };
    acl::graph::TensorDescriptor input(acl::TensorShape(side, side, unsigned(COLOURS), 1U), acl::DataType::F32);
    acl::PadStrideInfo padded(1, 1, 1, 1);
    acl::ActivationLayerInfo relu(acl::ActivationLayerInfo::ActivationFunction::RELU);
    acl::PoolingLayerInfo halve(acl::PoolingType::MAX, 2, acl::DataLayout::NCHW, acl::PadStrideInfo(2, 2, 0, 0));
    stream << acl::graph::Target::NEON << frontend::InputLayer(input, read(image))
           << frontend::ConvolutionLayer(3, 3, FIRST_MAPS, read(weights.w1), read(weights.b1), padded)
           << frontend::ActivationLayer(relu) << frontend::PoolingLayer(halve)
           << frontend::ConvolutionLayer(3, 3, SECOND_MAPS, read(weights.w2), read(weights.b2), padded)
           << frontend::ActivationLayer(relu) << frontend::PoolingLayer(halve)
           << frontend::FullyConnectedLayer(CLASSES, read(weights.w3), read(weights.b3))
           << frontend::OutputLayer(std::make_unique<Writer>(scores));
    acl::graph::GraphConfig config;
    config.num_threads = 1;
    stream.finalize(acl::graph::Target::NEON, config);
  }

  void run() { stream.run(); }

private:
  frontend::Stream stream{0, "small network"};
};
