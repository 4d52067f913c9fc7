# What is known of other engines' saved settings. The importer has no facts of its own.

# Each setting under our key for it, where we have one, with the names that files give it.
spellings:
  temperature: [temperature, temp]
  top_k: [top_k]
  top_p: [top_p]
  min_p: [min_p]
  top_a: [top_a]
  typical_p: [typical_p, typical, typ_p]
  top_n_sigma: [top_n_sigma, nsigma]
  epsilon_cutoff: [epsilon_cutoff]
  eta_cutoff: [eta_cutoff]
  min_keep: [min_keep]
  seed: [seed, sampler_seed]
  penalties.repeat: [repetition_penalty, repeat_penalty, rep_pen]
  penalties.frequency: [frequency_penalty, freq_pen]
  penalties.presence: [presence_penalty, presence_pen]
  penalties.last_n: [repetition_penalty_range, repeat_last_n, rep_pen_range]
  dry.multiplier: [dry_multiplier]
  dry.base: [dry_base]
  dry.allowed_length: [dry_allowed_length]
  dry.last_n: [dry_penalty_last_n]
  dry.breakers: [dry_sequence_breakers]
  top_h: [top_h]
  no_repeat_ngram.size: [no_repeat_ngram_size]
  xtc.probability: [xtc_probability]
  xtc.threshold: [xtc_threshold]
  dynamic_temperature: [dynamic_temperature, dynatemp]
  dynamic_temperature.low: [dynatemp_low, min_temp]
  dynamic_temperature.high: [dynatemp_high, max_temp]
  dynamic_temperature.exponent: [dynatemp_exponent]
  dynamic_range: [dynatemp_range]          # Either side of the temperature.
  dynamic_floor: [dynamic_temperature_low] # An older key, with the temperature as the high end.
  mirostat: [mirostat, mirostat_mode]
  controller.tau: [mirostat_tau]
  controller.eta: [mirostat_eta]
  controller.target: [adaptive_target]
  controller.decay: [adaptive_decay]
  do_sample: [do_sample]
  temperature_last: [temperature_last]
  logit_bias: [logit_bias]
  sequence_bias: [sequence_bias]
  bad_words_ids: [bad_words_ids]
  bans: [suppress_tokens, custom_token_bans]

# Maps whose keys count as the file's own.
wrappers: [default_generation_settings, generation_settings, params, options, extra_body, sampling_params]

# Settings that we lack. Each is off at null, false, an empty value or `off`. One with a `stage` acts
# only where that stage does.
lacking:
  tfs: {spellings: [tfs, tfs_z], off: 1, stage: tfs, what: tail-free sampling}
  smoothing_factor: {stage: smoothing, what: quadratic sampling}
  skew: {what: a skewed draw}
  infill: {what: the infill sampler}
  rep_pen_slope: {off: 1, stage: penalties, what: a weaker penalty on older tokens}
  rep_pen_decay: {stage: penalties, what: a weaker penalty on older tokens}
  encoder_repetition_penalty: {spellings: [encoder_repetition_penalty, encoder_rep_pen], off: 1, what: a bias toward the prompt's tokens}
  encoder_no_repeat_ngram_size: {what: a ban on the prompt's n-grams}
  num_beams: {off: 1, what: beam search}
  use_beam_search: {what: beam search}
  best_of: {off: 1, what: the best of several texts}
  penalty_alpha: {what: contrastive search}
  dola_layers: {what: DoLa}
  guidance_scale: {off: 1, what: classifier-free guidance}
  watermarking_config: {what: a watermark}
  min_length: {spellings: [min_length, min_new_tokens, min_tokens], what: a least length; mask end-of-text until then}
  exponential_decay_length_penalty: {what: a growing bias toward end-of-text}
  begin_suppress_tokens: {what: a ban at the first step}
  forced_tokens: {spellings: [forced_bos_token_id, forced_eos_token_id, forced_decoder_ids, force_words_ids, constraints], zero_is_on: true, what: forced tokens}
  ignore_eos: {what: a ban on end-of-text; put its id in logit_bias}
  ban_eos_token: {spellings: [ban_eos_token, use_default_badwordsids], what: a ban on end-of-text; put its id in logit_bias}
  banned_tokens: {spellings: [banned_tokens, banned_strings, bad_words], what: banned text; put it in logit_bias}
  allowed_token_ids: {what: a list of allowed tokens; pass it as a mask}
  grammar: {spellings: [grammar, grammar_string, json_schema, response_format, format, structured_outputs, guided_json, guided_regex, guided_choice, guided_grammar], off: {type: text}, what: a grammar; pass its mask}

# marks:           keys that only its files have
# defaults:        the settings that it has, each with its value when the key is missing or null
# order:           its stages, by default
# order_key:       the key that gives another order, and `order_names` what that key calls them
# unlisted:        what becomes of a stage that such an order leaves out: `off`, or it runs `first`
# fixed_first/last: stages that no order moves
# beside_mirostat: the only stages that run with Mirostat, in order; if absent, all that precede it
# zero_window:     what a window of 0 means, as one of ours (0 is off, and -1 all)
engines:
  transformers:
    title: transformers
    marks: [transformers_version, do_sample, _from_model_config, bos_token_id, eos_token_id, max_new_tokens]
    file: generation_config.json
    defaults: {do_sample: false, temperature: 1, top_k: 50, top_p: 1, min_p: 0, typical_p: 1,
      epsilon_cutoff: 0, eta_cutoff: 0, top_h: 0, penalties.repeat: 1, no_repeat_ngram.size: 0, sequence_bias: ~,
      bad_words_ids: ~, bans: ~}
    fixed: {penalties.last_n: -1}
    off_at_null: [top_k]
    order: [penalties, no_repeat_ngram, temperature, top_h, top_k, top_p, min_p, typical_p, epsilon_cutoff, eta_cutoff]
    lacking: [encoder_repetition_penalty, encoder_no_repeat_ngram_size,
      num_beams, penalty_alpha, dola_layers, guidance_scale, watermarking_config, min_length,
      exponential_decay_length_penalty, begin_suppress_tokens, forced_tokens]

  llama.cpp:
    title: llama.cpp
    aliases: [llama_cpp, llamacpp, llama-cpp]
    marks: [n_predict, n_probs, n_keep, cache_prompt, id_slot, slot_id, samplers, generation_settings,
      default_generation_settings]
    defaults: {seed: -1, temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05, typical_p: 1,
      top_n_sigma: 0, min_keep: 0, penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0,
      penalties.last_n: 64, dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.last_n: -1,
      dry.breakers: &breakers ["\n", ":", "\"", "*"], xtc.probability: 0, xtc.threshold: 0.1,
      dynamic_temperature: ~, dynamic_temperature.low: 0, dynamic_temperature.high: 2,
      dynamic_temperature.exponent: 1, dynamic_range: 0, mirostat: 0, controller.tau: 5,
      controller.eta: 0.1, controller.target: -1, controller.decay: 0.9, logit_bias: ~}
    order: [penalties, dry, top_n_sigma, top_k, tfs, typical_p, top_p, min_p, xtc, temperature]
    order_key: samplers
    order_names: {tfs_z: tfs, typ_p: typical_p, typ: typical_p, typical: typical_p, nucleus: top_p,
      temp: temperature, e: penalties, d: dry, s: top_n_sigma, k: top_k, f: tfs, y: typical_p,
      p: top_p, m: min_p, x: xtc, t: temperature, a: adaptive_p, i: infill}
    unlisted: "off"
    # Files with one of these date from when the penalties ran before the list.
    penalties_first_with: [tfs_z, penalize_nl]
    mirostat_versions: [1, 2]
    beside_mirostat: [temperature]
    zero_window: {penalties: 0, dry: 0}
    lacking: [tfs, infill, ignore_eos, ban_eos_token, banned_tokens, grammar]

  ollama:
    title: Ollama
    marks: [num_predict, num_ctx, num_keep, keep_alive, options]
    defaults: {seed: -1, temperature: 0.8, top_k: 40, top_p: 0.9, min_p: 0, typical_p: 1,
      penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0, penalties.last_n: 64,
      mirostat: 0, controller.tau: 5, controller.eta: 0.1}
    order: [penalties, top_k, tfs, typical_p, top_p, min_p, temperature]
    mirostat_versions: [1, 2]
    mirostat_note: Ollama dropped Mirostat in 2025; this is how it ran until then.
    beside_mirostat: [temperature]
    zero_window: {penalties: 0}
    lacking: [tfs, grammar]

  koboldcpp:
    title: KoboldCpp
    aliases: [kobold]
    marks: [max_context_length, sampler_order, sampler_seed, rep_pen, rep_pen_slope]
    defaults: {seed: -1, temperature: 0.75, top_k: 100, top_p: 0.92, min_p: 0, top_a: 0, typical_p: 1,
      top_n_sigma: 0, penalties.repeat: 1, penalties.presence: 0, penalties.last_n: 320,
      dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.last_n: 320, dry.breakers: [],
      xtc.probability: 0, xtc.threshold: 0.2, dynamic_temperature: ~, dynamic_temperature.low: 0,
      dynamic_temperature.high: 2, dynamic_temperature.exponent: 1, dynamic_range: 0, mirostat: 0,
      controller.tau: 5, controller.eta: 0.1, controller.target: -1, controller.decay: 0.9,
      logit_bias: ~, bans: ~}
    order: [penalties, top_k, top_a, tfs, typical_p, top_p, min_p, temperature, smoothing, top_n_sigma]
    order_key: sampler_order
    order_names: {0: top_k, 1: top_a, 2: [top_p, min_p], 3: tfs, 4: typical_p,
      5: [temperature, smoothing, top_n_sigma], 6: penalties}
    unlisted: "off"
    fixed_first: [dry]
    fixed_last: [xtc, adaptive_p]
    mirostat_versions: [1, 2]
    beside_mirostat: [dry, penalties, temperature, smoothing]
    zero_window: {penalties: 1, dry: -1}
    lacking: [tfs, smoothing_factor, rep_pen_slope, ban_eos_token, banned_tokens, grammar]

  textgen:
    title: text-generation-webui
    aliases: [text-generation-webui, oobabooga]
    marks: [sampler_priority, temperature_last, repetition_penalty_range, truncation_length, dynatemp_low]
    defaults: {seed: -1, do_sample: true, temperature: 1, temperature_last: false, top_k: 0, top_p: 1,
      min_p: 0, top_a: 0, typical_p: 1, top_n_sigma: 0, epsilon_cutoff: 0, eta_cutoff: 0,
      penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0, penalties.last_n: 1024,
      dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.breakers: *breakers,
      xtc.probability: 0, xtc.threshold: 0.1, dynamic_temperature: false, dynamic_temperature.low: 1,
      dynamic_temperature.high: 1, dynamic_temperature.exponent: 1, dynamic_floor: ~, mirostat: 0,
      controller.tau: 5, controller.eta: 0.1, controller.target: 0, controller.decay: 0.9,
      no_repeat_ngram.size: 0, logit_bias: ~, bans: ~}
    units: {epsilon_cutoff: 1e-4, eta_cutoff: 1e-4}
    same: {dry.last_n: penalties.last_n}
    dynamic_adds_to_temperature: true
    adaptive_off_at_zero: true
    order: [penalties, dry, top_n_sigma, temperature, smoothing, top_k, top_p, typical_p,
      epsilon_cutoff, eta_cutoff, tfs, top_a, min_p, adaptive_p, mirostat, xtc, no_repeat_ngram]
    order_key: sampler_priority
    order_names: {repetition_penalty: penalties, presence_penalty: penalties,
      frequency_penalty: penalties, dynamic_temperature: temperature, quadratic_sampling: smoothing}
    unlisted: first
    moved_by_temperature_last: [temperature, smoothing]
    mirostat_versions: [2]
    zero_window: {penalties: -1, dry: -1}
    lacking: [tfs, smoothing_factor, skew, rep_pen_decay, encoder_repetition_penalty,
      num_beams, penalty_alpha, guidance_scale, min_length, ban_eos_token, banned_tokens, grammar]

  vllm:
    title: vLLM
    aliases: [openai]
    marks: [best_of, use_beam_search, stop_token_ids, min_tokens, vllm_xargs, structured_outputs,
      guided_json, prompt_logprobs, include_stop_str_in_output]
    defaults: {seed: -1, temperature: 1, top_k: 0, top_p: 1, min_p: 0, penalties.repeat: 1,
      penalties.frequency: 0, penalties.presence: 0, logit_bias: ~}
    fixed: {penalties.last_n: -1}
    order: [penalties, temperature, min_p, top_k, top_p]
    counts_output_only: [penalties.frequency, penalties.presence]
    lacking: [use_beam_search, best_of, min_length, banned_tokens, allowed_token_ids, grammar]
