// The allocations of a transformer's step, as an eager framework makes them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace figures {

// Of 0 bytes, it frees the buffer. One with no buffer either ends a step.
struct Request {
  std::size_t buffer = 0;
  std::uint64_t bytes = 0;
};

class Transformer {
 public:
  struct Shape {
    std::uint64_t layers, width, heads, tokens, vocabulary;
  };
  enum class Mode { inference, training, recomputing };

  explicit Transformer(const Shape& shape) : shape_(shape) {}

  // A batch for each length, whose gradients add up.
  std::vector<Request> step(Mode mode, const std::vector<std::uint64_t>& lengths) {
    Ids gradients;
    for (const std::uint64_t length : lengths) {
      shape_.tokens = length;
      mode == Mode::inference ? infer() : train(mode == Mode::recomputing, gradients);
    }
    for (const std::size_t gradient : gradients) {
      // The optimiser's two temporaries.
      free({make(sizes_[gradient]), make(sizes_[gradient]), gradient});
    }
    requests_.emplace_back();
    return requests_;
  }

 private:
  using Ids = std::vector<std::size_t>;

  std::size_t make(std::uint64_t bytes) {
    sizes_.push_back(bytes);
    requests_.push_back({sizes_.size() - 1, bytes});
    return sizes_.size() - 1;
  }
  void free(const Ids& ids) {
    for (const std::size_t id : ids) requests_.push_back({id, 0});
  }
  std::size_t rows(std::uint64_t columns) { return make(2 * shape_.tokens * columns); }

  // Leaves its input alone, and its output last among what the backward pass needs.
  Ids layer(bool keeps) {
    const std::uint64_t width = shape_.width;
    const std::uint64_t scores = shape_.heads * shape_.tokens;
    Ids kept;
    const auto done_with = [&](const Ids& ids) {
      keeps ? void(kept.insert(kept.end(), ids.begin(), ids.end())) : free(ids);
    };
    const std::size_t scale = rows(2), normal = rows(width), qkv = rows(3 * width);
    done_with({scale, normal});
    const std::size_t raw = rows(scores), wide = rows(2 * scores), soft = rows(scores);
    free({raw, wide});
    const std::size_t heads = rows(width);
    done_with({qkv, soft});
    const std::size_t projected = rows(width), middle = rows(width);
    done_with({heads});
    free({projected});
    const std::size_t second_scale = rows(2), second = rows(width);
    const std::size_t gate = rows(width * 11 / 4), up = rows(width * 11 / 4);
    done_with({second_scale, second});
    const std::size_t active = rows(width * 11 / 4);
    done_with({gate, up});
    const std::size_t down = rows(width), result = rows(width);
    done_with({active, middle});
    free({down});
    kept.push_back(result);
    return kept;
  }

  void infer() {
    Ids caches;
    std::size_t x = rows(shape_.width);
    for (std::uint64_t index = 0; index < shape_.layers; ++index) {
      caches.push_back(rows(shape_.width / 2));
      const std::size_t next = layer(false).back();
      free({x});
      x = next;
    }
    free({rows(shape_.vocabulary), x});
    free(caches);
  }

  void train(bool recomputes, Ids& gradients) {
    const bool is_first = gradients.empty();
    std::vector<Ids> saved{{rows(shape_.width)}};
    for (std::uint64_t index = 0; index < shape_.layers; ++index)
      saved.push_back(layer(!recomputes));
    const std::size_t logits = rows(shape_.vocabulary), loss = rows(2 * shape_.vocabulary);
    std::size_t flowing = rows(shape_.width);
    free({logits, loss});
    for (; saved.size() > 1; saved.pop_back()) {
      Ids& kept = saved.back();
      if (recomputes) {
        free(kept);
        kept = layer(true);
      }
      for (std::size_t index = kept.size(); index-- > 0;) {
        const std::size_t next = make(sizes_[kept[index]]);
        // Every third has weights.
        if (index % 3 == 1) {
          const std::size_t gradient = make(2 * shape_.width * shape_.width * (2 + index / 3));
          is_first ? gradients.push_back(gradient) : free({gradient});
        }
        free({flowing, kept[index]});
        flowing = next;
      }
    }
    free({flowing, saved[0][0]});
  }

  Shape shape_;
  // Buffers count from 1.
  std::vector<std::uint64_t> sizes_{0};
  std::vector<Request> requests_;
};

}  // namespace figures
