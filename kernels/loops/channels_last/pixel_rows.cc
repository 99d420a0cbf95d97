#include "kernels/loops/channels_last/pixel_rows.h"

#include <cstring>

namespace aicpu {

PixelRows::PixelRows(const Pixels& pixels, const SlidingWindow& window, Spacing down,
                     Spacing across)
    : pixels_(pixels),
      height_(window.height),
      width_(window.width),
      down_(down),
      across_(across),
      joins_lines_(pixels.bytes < 128 && pixels.bytes == pixels.stride && width_.dilation == 1 &&
                   width_.kernel > 1) {
  count = pixels.images * height_.count * width_.count;
  segments = height_.kernel * (joins_lines_ ? 1 : width_.kernel);
  if (joins_lines_) scratch_bytes_per_row = height_.kernel * width_.kernel * pixels.bytes;
}

// `line` is null in the padding.
const std::byte* PixelRows::JoinedLine(const std::byte* line, int64_t left,
                                       std::byte*& scratch) const {
  const int64_t bytes = pixels_.bytes;
  if (line != nullptr && left >= 0 && left + width_.kernel <= width_.size) {
    return line + left * bytes;
  }
  std::byte* const copy = std::exchange(scratch, scratch + width_.kernel * bytes);
  std::memset(copy, 0, width_.kernel * bytes);
  const StepRange inside = StepsInside(left, 1, width_.kernel, width_.size);
  if (line != nullptr && inside.size() > 0) {
    std::memcpy(copy + inside.begin * bytes, line + (left + inside.begin) * bytes,
                inside.size() * bytes);
  }
  return copy;
}

void PixelRows::Locate(StepRange rows, const std::byte** starts, int64_t* result_rows,
                       std::byte* scratch) const {
  const int64_t pitch = rows.size();
  for (int64_t done = 0; done < pitch;) {
    // The rows of one line of positions.
    const int64_t first = (rows.begin + done) % width_.count;
    const int64_t h = (rows.begin + done) / width_.count % height_.count;
    const int64_t image = (rows.begin + done) / width_.count / height_.count;
    const int64_t length = std::min(width_.count - first, pitch - done);
    const int64_t result_line = image * down_.size + down_.first + h * down_.step;
    for (int64_t i = 0; i < length; ++i) {
      result_rows[done + i] =
          result_line * across_.size + across_.first + (first + i) * across_.step;
    }

    const std::byte** to = starts + done;
    for (int64_t tap = 0; tap < height_.kernel; ++tap) {
      const int64_t place = height_.PlaceOf(h, tap);
      const std::byte* const line =
          height_.Holds(place)
              ? pixels_.first + (image * height_.size + place) * width_.size * pixels_.stride
              : nullptr;
      for (int64_t column = 0; column < (joins_lines_ ? 1 : width_.kernel); ++column, to += pitch) {
        const WindowAxis width = width_;
        const Pixels pixels = pixels_;
        int64_t at = width.PlaceOf(first, column);
        for (int64_t i = 0; i < length; ++i, at += width.stride) {
          if (joins_lines_) {
            to[i] = JoinedLine(line, at, scratch);
          } else {
            to[i] = line != nullptr && width.Holds(at) ? line + at * pixels.stride : pixels.zeros;
          }
        }
      }
    }
    done += length;
  }
}

}  // namespace aicpu
