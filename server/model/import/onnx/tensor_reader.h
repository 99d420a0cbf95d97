#pragma once

#include <filesystem>
#include <fstream>
#include <set>

#include "core/files/file_stamp.h"
#include "core/tensor.h"
#include "onnx/model.pb.h"
#include "protos/message_parser.h"

namespace opserve::onnx {

// Reads the tensors of one untrusted model file, whether they lie in it or beside it.
class TensorReader {
 public:
  TensorReader(std::filesystem::path model_path, Payloads payloads, Allocator& allocator)
      : model_path_(std::move(model_path)), payloads_(std::move(payloads)), allocator_(allocator) {}

  // Once for each message: that uses its bytes up.
  absl::StatusOr<Tensor> Read(const onnx_file::Tensor& message);

  // As they were before they were first read.
  const FileStamps& external_files() const { return external_files_; }

 private:
  absl::StatusOr<Buffer> Allocate(size_t bytes) const;
  absl::StatusOr<Buffer> ReadLists(const onnx_file::Tensor& message, DType dtype,
                                   size_t bytes) const;
  absl::StatusOr<Buffer> ReadExternal(const std::string& location, size_t offset, size_t bytes);

  const std::filesystem::path model_path_;
  const Payloads payloads_;
  Allocator& allocator_;
  FileStamps external_files_;
  std::set<std::string> locations_;
  std::string open_location_;
  std::ifstream open_file_;
  size_t open_size_ = 0;
};

}  // namespace opserve::onnx
