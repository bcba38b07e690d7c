#include "serialize/npy/bind.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <unordered_map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

std::string describe_inputs(const Graph& graph) {
  std::vector<std::string> passed;
  for (const Input& input : graph.inputs()) {
    if (!input.state) passed.push_back(input.name + ": " + to_string(graph.type(input.value)));
  }
  return fmt::format("the model takes ({})", joined(passed));
}

/// An array for each input; that of an input with state is empty.
std::vector<NpyArray> in_input_order(const Graph& graph, std::vector<NpyArray> arrays) {
  const std::vector<Input>& inputs = graph.inputs();
  std::unordered_map<std::string, std::size_t> positions;
  std::size_t passed = 0;
  for (const auto& [i, input] : ranges::views::enumerate(inputs)) {
    if (input.state) continue;
    positions.emplace(fmt::format("arr_{}", passed++), i);
    positions[input.name] = i;
  }
  if (arrays.size() != passed) {
    throw error("the model has {}, but the file holds {}", counted(passed, "input"), counted(arrays.size(), "array"))
        .with_note(describe_inputs(graph));
  }
  std::vector<NpyArray> ordered(inputs.size());
  for (NpyArray& array : arrays) {
    const auto found = positions.find(array.name);
    if (found == positions.end()) {
      throw error("the array `{}` names no input of the model", array.name)
          .with_note(describe_inputs(graph))
          .with_help("name the arrays after the inputs, or pass them to numpy.savez in order, without names");
    }
    NpyArray& slot = ordered[found->second];
    if (!slot.descr.empty()) {
      throw error("`{}` and `{}` are both for the input `{}`", slot.name, array.name, inputs[found->second].name);
    }
    slot = std::move(array);
  }
  return ordered;
}

/// The array, with a dtype that `converted` can turn into the input's.
NpyArray with_usable_dtype(NpyArray array, const Input& input, DType wanted) {
  if (wanted == DType::BF16 && array.descr.ends_with("u2")) array.descr[1] = 'V';
  const DType given = tensor_dtype(array);
  const bool rounds = is_float(given) && is_float(wanted) && byte_size(given) > byte_size(wanted);
  if (given == wanted || rounds || (is_integer(given) && is_integer(wanted))) return array;
  throw error("`{}` holds {} (NumPy's `{}`), but the input `{}` takes {}", array.name, to_string(given), array.descr,
              input.name, to_string(wanted));
}

Tensor converted(const Tensor& given, Type type, std::string_view name) {
  if (given.type() == type) return given;
  const DType dtype = type.dtype();
  if (given.dtype() == dtype) return given.reshaped(type.shape());
  Tensor tensor = Tensor::allocate(type);
  if (given.dtype() == DType::F64 && dtype == DType::F32) {  // NumPy's default, so worth a loop of its own
    std::copy_n(given.data<double>().begin(), given.size(), tensor.mutable_data<float>().begin());
    return tensor;
  }
  for (std::int64_t i = 0; i < given.size(); ++i) {
    const Attr element = given.at(i);
    if (element.is_int() && (element.integer() < lowest_integer(dtype) || element.integer() > highest_integer(dtype))) {
      throw error("`{}` holds {}, which doesn't fit in the input's {}", name, element.integer(), to_string(dtype));
    }
    tensor.set(i, element);
  }
  return tensor;
}

Error wrong_shape(const NpyArray& array, const Input& input, Type type) {
  return error("`{}` has the shape {}, but the input `{}` takes {}", array.name, to_string(array.shape), input.name,
               to_string(type.shape()));
}

std::int64_t count_samples(const NpyArray& array, const Input& input, Type type) {
  if (array.shape == type.shape()) return 1;
  if (!array.shape.empty()) {
    Shape sample(array.shape.begin() + 1, array.shape.end());
    if (sample == type.shape()) return array.shape.front();
    sample.insert(sample.begin(), 1);
    if (sample == type.shape()) return array.shape.front();
  }
  throw wrong_shape(array, input, type).with_help("for several samples, join arrays of that shape with numpy.stack");
}

bool holds_nan(const Tensor& tensor) {
  return visit_storage(tensor.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return false;
    } else {
      const std::span<const T> elements = tensor.data<T>();
      return std::ranges::any_of(elements, [](T x) { return std::isnan(static_cast<float>(x)); });
    }
  });
}

}  // namespace

std::vector<Tensor> bind_inputs(const Graph& graph, const Bytes& file, const std::string& file_name) try {
  const std::vector<NpyArray> arrays = in_input_order(graph, read_raw_arrays(file, file_name));
  std::vector<Tensor> tensors;
  for (const Input& input : graph.inputs()) {
    if (input.state) {
      tensors.push_back(input.state);
      continue;
    }
    const Type type = graph.type(input.value);
    const NpyArray array = with_usable_dtype(arrays[tensors.size()], input, type.dtype());
    const bool has_samples =
        !array.shape.empty() && std::ranges::equal(std::span(array.shape).subspan(1), type.shape());
    if (array.shape != type.shape() && !has_samples) throw wrong_shape(array, input, type);
    tensors.push_back(converted(to_tensor(array), type.with_shape(array.shape), array.name));
  }
  return tensors;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

SampleFile::SampleFile(const Graph& graph, const Bytes& file, const std::string& file_name) try {
  const std::vector<NpyArray> arrays = in_input_order(graph, read_raw_arrays(file, file_name));
  const NpyArray* previous = nullptr;
  bool has_data = false;
  for (const Input& input : graph.inputs()) {
    const NpyArray& array = arrays[sources_.size()];
    Source& source = sources_.emplace_back(Source{graph.type(input.value), input.state, {}});
    if (input.state) continue;
    source.array = with_usable_dtype(array, input, source.type.dtype());
    const std::int64_t count = count_samples(array, input, source.type);
    if (count == 0) throw error("`{}` holds no samples", array.name);
    if (previous != nullptr && count != size_) {
      throw error("`{}` holds {}, but `{}` holds {}", previous->name, counted(size_, "sample"), array.name, count);
    }
    size_ = count;
    previous = &array;
    has_data = has_data || !array.data.empty();
  }
  // Samples without elements are all alike, and a tiny file can claim any number of them.
  if (!has_data) size_ = 1;
  check_values();
} catch (const Error& failure) {
  throw failure.in(file_name);
}

void SampleFile::check_values() const {
  for (std::int64_t index = 0; index < size_; ++index) {
    const std::vector<Tensor> sample = (*this)[index];
    for (const auto& [source, tensor] : ranges::views::zip(sources_, sample)) {
      if (source.state || !holds_nan(tensor)) continue;
      throw error("`{}` holds NaN in sample {}", source.array.name, index)
          .with_help("calibrate with data like that which the model will see");
    }
  }
}

std::vector<Tensor> SampleFile::operator[](std::int64_t index) const {
  std::vector<Tensor> tensors;
  tensors.reserve(sources_.size());
  for (const auto& [type, state, array] : sources_) {
    if (state) {
      tensors.push_back(state);
    } else {
      tensors.push_back(
          converted(array.shape == type.shape() ? to_tensor(array) : to_tensor(array, index), type, array.name));
    }
  }
  return tensors;
}

}  // namespace rewrite
