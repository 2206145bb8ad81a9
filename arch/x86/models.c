#include "arch/cpu.h"
#include "arch/generic/formulas.h"
#include "arch/x86/events.h"
#include "arch/x86/formulas.h"

/* The family is decimal and the model hexadecimal; a stepping may follow. */
#define INTEL_FAMILY(family, models) "GenuineIntel-" family "-@(" models ")?(-*)"
#define INTEL(models) INTEL_FAMILY("6", models)
#define AMD(family, models) "AuthenticAMD-" family "-@(" models ")?(-*)"
#define ALDER_LAKE INTEL("97|9A|B7|BA|BF")
#define METEOR_LAKE INTEL("AA|AC|B5")
#define ARROW_LAKE INTEL("C5|C6")
#define PANTHER_LAKE INTEL("CC|D5|E5")
#define NOVA_LAKE INTEL_FAMILY("18", "1|3")
/* Not any PMU, or a kind of core that isn't listed would be given the P-core's codes. */
#define P_CORE "cpu?(_core)"
#define ZEN_METHODS(best)                                                   \
    {                                                                       \
        &(best), &amd_zen_whole_core, &amd_zen_shared_core, &generic_stalls \
    }

const struct cpu_model x86_models[] = {
    {"Intel Sandy Bridge to Broadwell",
     INTEL("2A|2D|3A|3E|3C|3F|45|46|3D|47|4F|56"),
     NULL,
     4,
     sandybridge_events,
     {&intel_sandybridge, &intel_total_slots}},
    {"Intel Skylake or Cascade Lake",
     INTEL("4E|5E|8E|9E|A5|A6|55"),
     NULL,
     4,
     skylake_events,
     {&intel_sandybridge, &intel_total_slots}},
    {"Intel Ice, Tiger or Rocket Lake",
     INTEL("7D|7E|6A|6C|8C|8D|A7"),
     NULL,
     5,
     icelake_events,
     {&intel_icelake, &intel_slots_icelake}},
    {"Intel Sapphire, Emerald or Granite Rapids",
     INTEL("8F|CF|AD|AE"),
     NULL,
     6,
     goldencove_events,
     {&intel_goldencove, &intel_slots_goldencove}},
    {"Intel Alder or Raptor Lake E-core",
     ALDER_LAKE,
     "cpu_atom",
     5,
     atom_events,
     {&intel_gracemont}},
    {"Intel Alder or Raptor Lake P-core",
     ALDER_LAKE,
     P_CORE,
     6,
     goldencove_events,
     {&intel_goldencove, &intel_slots_goldencove}},
    {"Intel Alder Lake-N", INTEL("BE"), NULL, 5, atom_events, {&intel_gracemont}},
    {"Intel Meteor Lake E-core", METEOR_LAKE, "cpu_atom", 6, atom_events, {&intel_crestmont}},
    {"Intel Meteor Lake P-core",
     METEOR_LAKE,
     P_CORE,
     6,
     goldencove_events,
     {&intel_goldencove, &intel_slots_goldencove}},
    {"Intel Sierra Forest", INTEL("AF"), NULL, 6, atom_events, {&intel_crestmont}},
    {"Intel Grand Ridge", INTEL("B6"), NULL, 6, atom_events, {&intel_crestmont}},
    {"Intel Lunar Lake E-core", INTEL("BD"), "cpu_atom", 8, atom_events, {&intel_crestmont}},
    {"Intel Lunar Lake P-core",
     INTEL("BD"),
     P_CORE,
     8,
     lioncove_events,
     {&intel_lioncove, &intel_slots}},
    {"Intel Arrow Lake E-core", ARROW_LAKE, "cpu_atom", 8, atom_events, {&intel_crestmont}},
    {"Intel Arrow Lake low-power E-core",
     ARROW_LAKE,
     "cpu_lowpower",
     6,
     atom_events,
     {&intel_crestmont}},
    {"Intel Arrow Lake P-core",
     ARROW_LAKE,
     P_CORE,
     8,
     lioncove_events,
     {&intel_lioncove, &intel_slots}},
    /* Intel's metrics give no width for some of these, so they use methods that need none. */
    {"Intel Panther Lake E-core", PANTHER_LAKE, "cpu_atom", 0, NULL, {&intel_atom}},
    {"Intel Panther Lake P-core",
     PANTHER_LAKE,
     P_CORE,
     0,
     lioncove_events,
     {&intel_lioncove, &intel_slots}},
    {"Intel Clearwater Forest", INTEL("DD"), NULL, 0, NULL, {&intel_atom}},
    {"Intel Nova Lake E-core", NOVA_LAKE, "cpu_atom", 0, NULL, {&intel_atom}},
    {"Intel Nova Lake P-core",
     NOVA_LAKE,
     P_CORE,
     0,
     architectural_events,
     {&intel_lioncove, &intel_slots}},
    {"Intel Diamond Rapids",
     INTEL_FAMILY("19", "1"),
     NULL,
     0,
     architectural_events,
     {&intel_lioncove, &intel_slots}},
    {"AMD Zen 2", AMD("23", "[3467]?|9[01]|A?"), NULL, 0, zen2_events, {&amd_zen2}},
    {"AMD Zen 3", AMD("25", "?(0)[0-9A-F]|[2-5]?"), NULL, 0, zen2_events, {&amd_zen2}},
    {"AMD Zen 4", AMD("25", "[16-9A]?"), NULL, 6, zen4_events, ZEN_METHODS(amd_zen4)},
    {"AMD Zen 5", AMD("26", "?([012467])[0-9A-F]|D[0-7]"), NULL, 8, zen5_events,
     ZEN_METHODS(amd_zen5)},
    {"AMD Zen 6", AMD("26", "[589ACE]?|D[89A-F]"), NULL, 8, zen5_events, ZEN_METHODS(amd_zen5)},
    {0},
};
