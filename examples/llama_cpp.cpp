// tauloop in a llama.cpp sampler chain. Usage: llama_cpp MODEL.gguf CONFIG PROMPT TOKENS

#include <tauloop/llama_cpp.hpp>

#include <cstdio>
#include <cstring>

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("Usage: llama_cpp MODEL.gguf CONFIG PROMPT TOKENS\n", stderr);
    return 2;
  }
  llama_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*data*/) {}, nullptr);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (model == nullptr) {
    std::fprintf(stderr, "cannot load %s\n", argv[1]);
    return 1;
  }
  const llama_vocab* vocab = llama_model_get_vocab(model);
  const int length = static_cast<int>(std::strlen(argv[3]));
  const int wanted = std::stoi(argv[4]);
  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = static_cast<std::uint32_t>(length + wanted);
  params.n_threads = params.n_threads_batch = 2;
  llama_context* context = llama_init_from_model(model, params);

  llama_sampler* chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
  llama_sampler* ours = tauloop::make_llama_sampler(tauloop::Config::load(argv[2]), vocab);
  llama_sampler_chain_add(chain, ours);

  std::vector<llama_token> tokens(static_cast<std::size_t>(length));
  tokens.resize(static_cast<std::size_t>(
      llama_tokenize(vocab, argv[3], length, tokens.data(), length, false, true)));
  for (const llama_token token : tokens) llama_sampler_accept(chain, token);
  double bits = 0;
  int made = 0;
  while (made < wanted &&
         llama_decode(context,
                      llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()))) == 0) {
    tokens = {llama_sampler_sample(chain, context, -1)};
    bits += tauloop::last_step(ours).surprise_bits;
    ++made;
    if (llama_vocab_is_eog(vocab, tokens[0])) break;
    char piece[256];
    std::printf("%.*s", llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, true),
                piece);
  }
  std::fprintf(stderr, "\n%d tokens, %.3f bits a token\n", made, bits / made);
  llama_sampler_free(chain);
  llama_free(context);
  llama_model_free(model);
}
