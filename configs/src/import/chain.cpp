// From a file as an engine reads it, to the config that samples the same way.

#include "saved.hpp"

#include <fmt/format.h>

#include <cmath>

namespace tauloop::internal::importing {
namespace {

Json json_number(double value) {
  return value == std::floor(value) && std::abs(value) < 1e15
             ? Json(static_cast<std::int64_t>(value))
             : Json(value);
}

class Converter {
 public:
  explicit Converter(const Saved& saved) : saved_(saved), title_(saved.fact("title").text) {}

  Conversion run() {
    read_seed();
    if (Json biases = biases_of(saved_, made_); !biases.empty())
      made_.config["logit_bias"] = std::move(biases);
    int version = mirostat_version();
    Names order = version > 0 ? order_beside_mirostat(saved_, made_.losses)
                              : source_order(saved_, made_.losses);
    adaptive_ = among(order, "adaptive_p") && adaptive_p_is_on();
    if (adaptive_ && saved_.fact("adaptive_picks_in_place").text == "true") {
      order.erase(std::ranges::find(order, "adaptive_p") + 1, order.end());
      version = 0;
    }
    dynamic_ = version == 0 || saved_.fact("beside_mirostat").children.empty()
                   ? dynamic_temperature()
                   : Json();
    const bool no_draw = saved_.has("do_sample") && !saved_.flag("do_sample");
    const bool greedy = no_draw || (among(order, "temperature") &&
                                    saved_.number("temperature") == 0 && dynamic_.is_null());
    Names running = greedy ? before_greedy(order, no_draw) : order;
    Names chain = write_stages(running);
    if (!greedy && version == 0) write_first_cut(saved_, chain, made_);
    if (greedy) {
      made_.config["temperature"] = 0;
      made_.notes.push_back(
          no_draw
              ? fmt::format("Without do_sample, {} is greedy, whatever filters are saved.", title_)
              : "A temperature of 0 is greedy.");
    } else if (version > 0) {
      write_mirostat(version);
    } else if (adaptive_) {
      write_adaptive_p();
    }
    write_order(chain, greedy);
    report_differences(saved_, chain, made_);
    report_unused_settings(saved_, running, made_);
    note_changes();
    return std::move(made_);
  }

 private:
  void read_seed() {
    const Node& seed = saved_.value("seed");
    const double value = seed.kind == Node::Kind::null ? -1 : saved_.number("seed");
    Node plain = seed;
    plain.quoted = false;
    if (plain.text.ends_with(".0")) plain.text.resize(plain.text.size() - 2);
    if (value < 0 || plain.text == "4294967295") return;
    made_.config["seed"] = internal::read_seed(plain, seed.key).value_or(0);
    made_.notes.push_back(
        fmt::format("The seed makes runs repeat, but not with {}'s random numbers.", title_));
  }

  int mirostat_version() {
    const double version = saved_.number("mirostat");
    if (version != 0 && version != 1 && version != 2)
      saved_.value("mirostat").fail("the Mirostat mode must be 0, 1 or 2");
    const Names known = texts_of(saved_.fact("mirostat_versions"));
    if (lower_case(saved_.value("mirostat").text) == "true" && known.size() == 1)
      return std::stoi(known[0]);
    if (version == 0 || among(known, fmt::format("{}", version))) return static_cast<int>(version);
    made_.notes.push_back(
        fmt::format("{} has no Mirostat v{}, and sampled without it.", title_, version));
    return 0;
  }

  /// Only edits, and what leads up to a filter that can drop the top token, change a greedy choice.
  Names before_greedy(Names order, bool no_draw) const {
    auto end = no_draw ? order.begin() : std::ranges::find(order, "temperature");
    while (end != order.begin() &&
           !((end[-1] == "typical_p" || end[-1] == "xtc") && !settings_of(end[-1]).is_null()))
      --end;
    order.erase(
        std::remove_if(end, order.end(), [](const std::string& stage) { return !is_edit(stage); }),
        order.end());
    return order;
  }

  static bool is_edit(const std::string& stage) {
    return stage == "penalties" || stage == "dry" || stage == "no_repeat_ngram";
  }

  Json dynamic_temperature() {
    if (saved_.has("dynamic_temperature") && !saved_.flag("dynamic_temperature")) return {};
    const double temperature = saved_.number("temperature");
    double low = 0;
    double high = 0;
    if (const double range = saved_.number("dynamic_range"); range > 0) {
      low = std::stod(fmt::format("{:.7g}", std::max(0.0, temperature - range)));
      high = std::stod(fmt::format("{:.7g}", std::min(1e30, temperature + range)));
    } else if (!saved_.has("dynamic_temperature")) {
      return {};
    } else if (saved_.has("dynamic_floor")) {
      low = saved_.number("dynamic_floor");
      high = temperature;
    } else {
      low = saved_.number("dynamic_temperature.low");
      high = saved_.number("dynamic_temperature.high");
      has_fixed_temperature_too_ =
          temperature != 1 && saved_.fact("dynamic_adds_to_temperature").text == "true";
    }
    return {{"low", json_number(low)},
            {"high", json_number(high)},
            {"exponent", json_number(saved_.number("dynamic_temperature.exponent"))}};
  }

  /// Whether a stage's settings that can act are all off. An engine then checks none of the others.
  bool is_idle(const std::string& stage) const {
    bool has_parts = false;
    for (const Node& setting : at(table(), "acting").children) {
      if (!setting.key.starts_with(stage + ".")) continue;
      has_parts = true;
      const double off = parse_number<double>(at(setting, "off").text).value_or(0);
      if (saved_.number(setting.key, off) != off) return false;
    }
    return has_parts;
  }

  /// A stage's value in our config, or null if it is off or we lack it.
  Json settings_of(const std::string& stage) const {
    const auto definition = std::ranges::find(registry_.stages(), stage, &StageDefinition::name);
    if (definition == registry_.stages().end()) return {};
    const bool plain = definition->options.size() == 1;
    if (is_idle(stage)) return {};
    if (stage == "min_p" && adaptive_ && saved_.number("min_p") == 0 && saved_.number("top_p") == 1)
      return to_json(saved_.fact("adaptive_min_p"));
    Json settings = Json::object();
    Values values{{{"min_keep", std::int64_t{1}}}};
    for (const Option& option : definition->options) {
      const std::string setting = plain ? stage : stage + "." + option.name;
      values.by_name[option.name] = option.fallback;
      if (!saved_.has(setting)) continue;
      if (option.type == Option::Type::tokens) {
        if (Json breakers = breakers_of(saved_); !breakers.empty())
          settings[option.name] = std::move(breakers);
        continue;
      }
      double number = saved_.number(setting);
      if (option.name == "last_n" && number == 0)
        number = std::stoi(at(saved_.fact("zero_window"), stage).text);
      const Value value = option.type == Option::Type::integer
                              ? Value(static_cast<std::int64_t>(number))
                              : Value(number);
      if (value != option.fallback) settings[option.name] = json_number(number);
      values.by_name[option.name] = value;
    }
    if (!definition->make(values)) return {};
    return plain ? settings[stage] : settings;
  }

  /// Returns the stages that are on, other than the edits. `running` loses those of ours that are
  /// off.
  Names write_stages(Names& running) {
    Names chain;
    for (const std::string& stage : Names(running)) {
      const bool dynamic = stage == "temperature" && !dynamic_.is_null();
      Json settings = dynamic ? dynamic_ : settings_of(stage);
      if (settings.is_null() && stage == "penalties") std::erase(running, stage);
      if (settings.is_null()) continue;
      if (dynamic && has_fixed_temperature_too_)
        made_.losses.push_back(
            fmt::format("temperature ({} applied it as well as the dynamic one)", title_));
      if (is_edit(stage)) check_edit(stage, settings, chain);
      made_.config[dynamic ? "dynamic_temperature" : stage] = settings;
      if (!is_edit(stage)) chain.push_back(stage);
    }
    return chain;
  }

  /// Our edits come first, with the penalties before DRY. A scaling commutes with a temperature,
  /// and two subtractions with each other.
  void check_edit(const std::string& stage, Json& settings, Names earlier) {
    const bool subtracts =
        stage == "dry" || settings.contains("frequency") || settings.contains("presence");
    if (!subtracts && dynamic_.is_null()) std::erase(earlier, "temperature");
    if (settings.contains("repeat") && made_.config.contains("dry")) earlier.emplace_back("dry");
    if (!earlier.empty()) {
      made_.losses.push_back(
          fmt::format("the order of {} ({} applied it after {}, and tauloop does so before)", stage,
                      title_, fmt::join(earlier, ", ")));
    }
    for (const std::string& setting : texts_of(saved_.fact("counts_output_only"))) {
      if (!setting.starts_with(stage) || saved_.number(setting) == 0) continue;
      // Its repetition penalty does count the prompt, and our penalties have one switch for all.
      if (!settings.contains("repeat")) {
        settings["prompt"] = false;
        continue;
      }
      made_.losses.push_back(
          fmt::format("the reach of {} ({} counts the output alone, but beside a repetition "
                      "penalty tauloop counts the prompt too)",
                      lower_case(saved_.value(setting).key), title_));
    }
  }

  void write_mirostat(int version) {
    made_.config["controller"] = {{"type", fmt::format("mirostat_v{}", version)},
                                  {"tau", json_number(saved_.number("controller.tau"))},
                                  {"eta", json_number(saved_.number("controller.eta"))},
                                  {"feedback", "sampled"}};
    made_.notes.push_back(
        fmt::format("With Mirostat on, {} skips some or all of the filters.", title_));
    for (const std::string& note : texts_of(saved_.fact("mirostat_note")))
      made_.notes.push_back(note);
  }

  bool adaptive_p_is_on() const {
    const double target = saved_.number("controller.target", -1);
    return target > 0 || (target == 0 && saved_.fact("adaptive_off_at_zero").text != "true");
  }

  void write_adaptive_p() {
    made_.config["controller"] = {{"type", "adaptive_p"},
                                  {"target", saved_.number("controller.target")},
                                  {"decay", saved_.number("controller.decay")}};
  }

  void write_order(Names chain, bool greedy) {
    if (greedy && chain.empty()) return;
    if (greedy) chain.emplace_back("temperature");
    const double min_keep = saved_.number("min_keep");
    const bool binds = std::ranges::any_of(
        chain, [](const std::string& stage) { return stage != "temperature" && stage != "top_k"; });
    if (min_keep > 1 && binds) made_.config["min_keep"] = json_number(min_keep);
    made_.config["compose"] = "sequential";
    Names usual = names_of(registry_.stages());
    std::erase_if(usual, [&](const std::string& stage) { return !among(chain, stage); });
    if (chain != usual) made_.config["order"] = chain;
  }

  /// What other versions of the engine would make of this file.
  void note_changes() {
    for (const Node& change : saved_.fact("changes").children) {
      const std::string& with = at(change, "with").text;
      if ((with.empty() || made_.config.contains(with)) &&
          !saved_.entries().contains(at(change, "unless").text))
        made_.notes.push_back(at(change, "note").text);
    }
  }

  const Saved& saved_;
  std::string title_;
  Registry registry_;
  Json dynamic_;
  bool adaptive_ = false;
  bool has_fixed_temperature_too_ = false;
  Conversion made_;
};

}  // namespace

Conversion convert(const Saved& saved) { return Converter(saved).run(); }

}  // namespace tauloop::internal::importing
