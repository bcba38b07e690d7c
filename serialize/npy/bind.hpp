// Matching the arrays in a user's .npz or .npy file to the inputs of a graph.
//
// An array goes by its input's name, or as `arr_0`, `arr_1` and so on. Inputs with state take no array. A float input
// also takes other floats, an integer input any integers that fit, and a bf16 input its bits as `uint16`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "serialize/npy/npy.hpp"

namespace rewrite {

/// A tensor for each of `graph.inputs()`, state included. One may have a further, leading axis of samples.
[[nodiscard]] std::vector<Tensor> bind_inputs(const Graph& graph, const Bytes& file, const std::string& file_name);

/// The shape of the array for each of `graph.inputs()`, with any axis of samples. It is empty for state.
[[nodiscard]] std::vector<Shape> shapes_of_arrays(const Graph& graph, const Bytes& file, const std::string& file_name);

/// Calibration data. A sample is read from the file when it is asked for, so memory doesn't grow with their number.
class SampleFile {
 public:
  /// An array is one sample, or has an extra leading axis of them, or has any number of items in place of the batch.
  /// Those are grouped into batches, and the first ones fill up the last batch. An array `labels` that is for no input
  /// has a class for each row of each sample's result. Checks every sample, and refuses NaN.
  SampleFile(const Graph& graph, const Bytes& file, const std::string& file_name);

  /// At least 1.
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// A tensor for each of the graph's inputs, state included. Several threads may call it at once.
  [[nodiscard]] std::vector<Tensor> operator[](std::int64_t index) const;
  [[nodiscard]] bool has_labels() const { return bool(labels_); }
  [[nodiscard]] Tensor labels(std::int64_t index) const;

 private:
  struct Source {
    Type type;
    Tensor state;
    NpyArray array;          ///< unless there is state
    std::int64_t items = 1;  ///< along the array's first axis, that make one sample; 0 if all of it does
  };

  void read_labels(const NpyArray& array);
  void check_values() const;

  std::vector<Source> sources_;
  std::int64_t size_ = 1;
  Tensor labels_;  ///< a row for each sample
};

}  // namespace rewrite
