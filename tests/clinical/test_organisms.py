import polars as pl
import pytest
from records import real_data

from wardlight.clinical import organisms
from wardlight.clinical.organisms import ORGANISMS, culture_reading, organism_name, specimen_name, stated_resistance

SPELLINGS = {
    "Escherichia coli": [
        "ESCHERICHIA COLI",
        "E. coli",
        "E.coli",
        "eco",
        "Escherichia colli",
        "E. coli (ESBL negative)",
    ],
    "Staphylococcus aureus": [
        "STAPH AUREUS COAG +",
        "MRSA",
        "S. aureus",
        "sau",
        "POSITIVE FOR METHICILLIN RESISTANT STAPH AUREUS",
        "Staphylococcus aureus, MRSA not detected",
        "Staphylococcus aureus - MRSA negative",
        "Mixed flora with heavy growth of Staph. aureus",
    ],
    "Coagulase-negative staphylococci": [
        "STAPHYLOCOCCUS, COAGULASE NEGATIVE",
        "CoNS",
        "Coag-neg staph",
        "Coagulase-negative Staphylococcus",
        "Staph coag -",
        "STAPHYLOCOCCUS, COAGULASE NEGATIVE, PRESUMPTIVELY NOT S. SAPROPHYTICUS",
    ],
    "Staphylococcus epidermidis": ["Coagulase negative staph (S. epidermidis)", "Staph epi"],
    "Enterococcus species": ["VRE", "ENTEROCOCCUS SP.", "PROBABLE ENTEROCOCCUS"],
    "Enterococcus faecium": ["VRE (E. faecium)"],
    "Anaerococcus species": ["Anaerococcus prevotii"],  # these two are no misspellings of better-known genera
    "Microbacterium species": ["Microbacterium sp"],
    "Klebsiella aerogenes": ["Enterobacter aerogenes"],
    "Klebsiella pneumoniae": ["ESBL Klebsiella pneumonia", "kpn"],
    "Acinetobacter baumannii": ["Acinetobacter baumanii", "ACINETOBACTER BAUMANNII COMPLEX"],
    "Clostridioides difficile": ["CLOSTRIDIUM DIFFICILE", "C. diff", "C. difficile toxin positive"],
    "Streptococcus agalactiae": ["BETA STREPTOCOCCUS GROUP B", "Group B strep"],
    "Beta-hemolytic streptococci": ["BETA STREPTOCOCCI, NOT GROUP A"],
    "Candida glabrata": ["CANDIDA (TORULOPSIS) GLABRATA"],
    "Yeast": ["YEAST, PRESUMPTIVELY NOT C. ALBICANS"],
    "Gram-negative rods": ["GRAM NEGATIVE ROD #3", "Gram -ve bacilli", "NON-FERMENTER, NOT PSEUDOMONAS AERUGINOSA"],
    "Gram-positive rods": ["Gram-positive bacilli"],
    "Citrobacter species": ["Citrobacter youngae"],
    "Entamoeba species": ["ENTAMOEBA COLI"],
    "Mixed flora": ["MIXED BACTERIAL FLORA", "Normal respiratory flora"],
    None: ["Wardlightia nova", "No MRSA isolated", "CANCELLED", ""],
}


@pytest.mark.parametrize(("text", "name"), [(text, name) for name, texts in SPELLINGS.items() for text in texts])
def test_spellings(text, name):
    assert organism_name(text) == name


def test_canonical_names_map_to_themselves():
    assert [organism_name(name) for name in ORGANISMS["organism"]] == ORGANISMS["organism"].to_list()
    assert set(ORGANISMS["broader"].drop_nulls()) <= set(ORGANISMS["organism"])


@pytest.mark.parametrize(
    ("reading", "texts"),
    {
        "no_growth": [
            "no growth",
            "NEGATIVE",
            "No growth at 5 days",
            "C. difficile not detected",
            "MRSA - negative",
            "NULL",
            "N/A",
            "<10,000 CFU/mL",
            "C. difficile PCR positive, toxin negative",
            "Non-toxigenic C. difficile",
            "Sterile after 5 days",
            "Nothing isolated",
            "Insignificant growth",
        ],
        "cancelled": [
            "CANCELLED",
            "Specimen rejected",
            "Not done",
            "See comment",
            "Specimen unsuitable",
            "Insufficient sample",
            "Bottle broken",
            "Duplicate order",
            "C. difficile toxin equivocal",
        ],
        "pending": ["Pending", "No growth to date", "Preliminary", "Preliminary: no growth", "Not yet available"],
        "positive": ["POSITIVE", "Detected"],
        "mixed": ["mixed flora", "Mixed growth", "Probable contaminant", "Likely skin contaminant"],
        "organism": [
            "Wardlightia nova",
            "Gram negative rods, identification pending",
            "E. coli, sensitivities not done",
            "Enterobacter cloacae, ESBL equivocal",
            "Staphylococcus aureus (insufficient growth for susceptibility testing)",
        ],
    }.items(),
)
def test_readings(reading, texts):
    assert [culture_reading(text) for text in texts] == [reading] * len(texts)


def test_a_name_may_state_a_resistance():
    stated = {
        "MRSA": ("oxacillin",),
        "Vancomycin-resistant Enterococcus faecium": ("vancomycin",),
        "E. coli (ESBL)": ("ceftriaxone",),
        "KPC Klebsiella pneumoniae": ("meropenem",),
        "MSSA": (),
        "Non-ESBL E. coli": (),
        "E. coli, ESBL negative": (),
        "S. aureus, MRSA not detected": (),
        "No MRSA isolated": (),
    }
    assert {text: stated_resistance(text) for text in stated} == stated


def test_specimens():
    specimens = {
        "BLOOD CULTURE ( MYCO/F LYTIC BOTTLE)": "blood",
        "Blood, central line catheter": "blood",
        "SEROLOGY/BLOOD": "serology",
        "Blood (EBV)": "serology",
        "FLUID RECEIVED IN BLOOD CULTURE BOTTLES": "fluid",
        "Stem Cell - Blood Culture": "other",
        "CATHETER TIP-IV": "catheter",
        "Urine, Catheter Specimen": "urine",
        "Mini-BAL": "respiratory",
        "Faeces": "stool",
        "upper_respiratory": "upper_respiratory",
        "moon rock": None,
    }
    assert {text: specimen_name(text) for text in specimens} == specimens


def test_kinds_of_test():
    assert organisms.test_kind("STOOL", "CLOSTRIDIUM DIFFICILE") == "c_difficile"
    assert organisms.test_kind("stool", "Negative for C. difficile") == "c_difficile"
    assert organisms.test_kind("STOOL C. difficile PCR", None) == "c_difficile"
    assert organisms.test_kind("Blood", "Clostridium difficile") == "culture"
    assert organisms.test_kind("MRSA SCREEN", None) == "screen"
    assert organisms.test_kind("Rapid Respiratory Viral Screen & Culture", None) == "culture"


def test_every_organism_in_the_demos_is_recognised():
    columns = {
        "mimic-iv-demo": ("hosp/microbiologyevents.csv.gz", "org_name"),
        "mimic-iii-demo": ("MICROBIOLOGYEVENTS.csv.gz", "org_name"),
        "eicu-demo": ("microLab.csv.gz", "organism"),
    }
    texts = {
        text
        for demo, (file, column) in columns.items()
        for text in pl.read_csv(real_data(demo) / file, infer_schema=False)[column].drop_nulls()
    }
    assert {text for text in texts if organism_name(text) is None} == {"CANCELLED", "POSITIVE", "no growth"}


@pytest.mark.parametrize("text", ["Toxin A/B detected", "Positive for toxin B gene by PCR", "Toxigenic"])
def test_a_positive_test_in_a_laboratorys_words(text):
    assert culture_reading(text) == "positive"


@pytest.mark.parametrize("text", ["CDI", "CAN"])
def test_a_whonet_code_that_wards_use_for_something_else_names_nothing(text):
    assert organism_name(text) is None
