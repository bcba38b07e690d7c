#include "targets/rejection.hpp"

namespace rewrite {

std::string to_string(Remedy remedy) {
  using enum Remedy::Kind;
  const char* dtype = is_float(remedy.dtype) ? "torch.float32" : "torch.int32";
  switch (remedy.kind) {
    case ChangeLayer: break;
    case UseListedOps:
      return "use ops that `rewrite targets` lists for the target, or add a rule for this one with --rules";
    case DropPrecisionOption: return "leave out that option to delegate it";
    case DelegateNeighbours: return "it follows once the ops around it are delegated";
    case ChangeTool: return "try another release of that tool, or other options for it";
    case Optimize: return "-O2 would delegate it";
    case Quantize: return "quantize it, with --quantize int8 or in PyTorch";
    case Annotate: return "unless it is meant to stay in float, give the quantizer an `annotate` rule for it";
    case NarrowRange: return "bring the range of that value nearer to the result's, or don't share its scale";
    case ComputeNarrower: return fmt::format("compute it in {}", dtype);
    case ExportInputNarrower: return fmt::format("export the model with that input as {}", dtype);
    case ConvertResult: return fmt::format("convert that result with .to({})", dtype);
  }
  return "change the layer to avoid that, or add a rule that rewrites it with --rules";
}

Remedy Rejection::remedy() const {
  switch (cause) {
    case Cause::NoRule: return {Remedy::Kind::UseListedOps};
    case Cause::Idle: return {Remedy::Kind::DelegateNeighbours};
    case Cause::Asked: return {Remedy::Kind::DropPrecisionOption};
    case Cause::Backend: return {Remedy::Kind::ChangeTool};
    default: return {Remedy::Kind::ChangeLayer};
  }
}

}  // namespace rewrite
