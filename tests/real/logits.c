/* Writes the logits that llama.cpp gives for a prompt and some tokens, as raw floats. */
#include <llama.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ggml_backend_load_all();
  struct llama_model_params wanted = llama_model_default_params();
  wanted.n_gpu_layers = 99;
  struct llama_model* model = llama_model_load_from_file(argv[1], wanted);
  struct llama_context_params options = llama_context_default_params();
  options.n_ctx = 256;
  options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  struct llama_context* context = llama_init_from_model(model, options);
  const size_t vocabulary = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
  FILE* out = fopen(argv[2], "wb");

  llama_token tokens[32];
  for (int i = 0; i < 32; ++i) tokens[i] = 3 * i;
  for (int step = 0; step < 9; ++step) {
    if (llama_decode(context, llama_batch_get_one(tokens + step, step == 0 ? 32 : 1)) != 0)
      return 1;
    fwrite(llama_get_logits_ith(context, -1), sizeof(float), vocabulary, out);
  }
  fclose(out);
  llama_free(context);
  llama_model_free(model);
  return 0;
}
