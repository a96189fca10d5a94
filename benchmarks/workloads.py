"""The forest workloads. ``WORKLOADS[name].load()`` gives the data, and ``.settings()`` the forest's parameters."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.synthetic import bits, blanks, blobs, clusters, documents, friedman, two_classes, waves, zeros
from benchmarks.workload import RTable, Workload, one_hot, word_counts

THIRD = {"max_features": 1 / 3}
ENTROPY = {"criterion": "entropy"}

DIAMONDS = RTable("ggplot2", "diamonds", "price", regression=True)
# The airport of origin, from the timetable and the delays. A flight's number and aircraft all but name it.
FLIGHTS = RTable("nycflights13", "flights", "origin", "year flight tailnum time_hour dest distance")
# r1 to r10 are the shares of the votes that the rating averages.
MOVIES = RTable("ggplot2movies", "movies", "rating", "title r1 r2 r3 r4 r5 r6 r7 r8 r9 r10", regression=True)
FERTILITY = RTable("AER", "Fertility", "morekids")
GRANTS = RTable("modeldata", "grants_other", "class", columns=500)
CARAVAN = RTable("ISLR", "Caravan", "Purchase")
RODENTS = RTable("ratdat", "complete", "species_id", "record_id genus species taxa")
VOTERS = RTable("stevedata", "TV16", "votetrump", "uid")
WAGES = RTable("stevedata", "gss_wages", "realrinc", regression=True)
VISITS = RTable("COUNT", "rwm5yr", "docvis", "id", regression=True)
VOCABULARY = RTable("carData", "GSSvocab", "vocab", regression=True)
MOSTLY_ZERO = partial(zeros, share=0.9)

HOTELS = RTable("modeldata", "hotel_rates", "avg_price_per_room", "arrival_date", regression=True)
DELIVERIES = RTable("modeldata", "deliveries", "time_to_delivery", regression=True)
HOURS = RTable("Ecdat", "HI", "whrswk", "wght", regression=True)
LOANS = RTable("modeldata", "lending_club", "Class")
CRASHES = RTable("DAAG", "nassCDS", "injSeverity", "caseid dead weight")
STOPS = RTable("carData", "MplsStops", "race", "idNum date preRace")
CAREERS = RTable("sampleSelection", "nlswork", "ln_wage", "idcode", regression=True)
LECTURES = RTable("lme4", "InstEval", "y")
YOUTHS = RTable("openintro", "yrbss", "gender")
CHECKS = RTable("modeldata", "check_times", "check_time", "package", regression=True)

HOUSES = RTable("modeldata", "ames", "Sale_Price", regression=True)
STRIKES = RTable("openintro", "birds", "time_of_day", "opid remarks date")
FAVOURITES = RTable("dslabs", "trump_tweets", "favorite_count", regression=True)
REMARKS = RTable("openintro", "birds", "time_of_day")

RATES = RTable(
    "openintro", "loans_full_schema", "interest_rate", "emp_title grade sub_grade installment", regression=True
)
DOCTORS = RTable("sampleSelection", "RandHIE", "mdvis", "zper outpdol meddol lnmeddol binexp", regression=True)
HAPPINESS = RTable("wooldridge", "happiness", "happy", "vhappy")
OPINIONS = RTable("stevedata", "gss_abortion", "abany", "id")
BATTERS = RTable("plyr", "baseball", "hr", "id", regression=True)
WEATHER = RTable("nycflights13", "weather", "visib", "year time_hour", regression=True)
MOTHERS = RTable("wooldridge", "labsup", "worked", "weeks hours labinc faminc")
OWNERS = RTable("causaldata", "mortgages", "home_ownership")
COUNTIES = RTable("wooldridge", "countymurders", "murdrate", "murders countyid", regression=True)
PATIENTS = RTable("medicaldata", "covid_testing", "patient_class", "subject_id fake_first_name fake_last_name")

WORKLOADS = {
    "diamonds": Workload(DIAMONDS, 50),
    "movies": Workload(MOVIES, 50, "float32", THIRD),
    "flights": Workload(FLIGHTS, 20, "float32"),
    "fertility": Workload(FERTILITY, 30),
    "grants": Workload(GRANTS, 100, "float32"),
    "caravan": Workload(CARAVAN, 100),
    "rodents": Workload(RODENTS, 50),
    "friedman": Workload(partial(friedman, 75_000, 20), 20),
    "friedman-wide": Workload(partial(friedman, 3_000, 200), 50, "float32", THIRD),
    "clusters-2": Workload(partial(clusters, 100_000, 25, 2), 20, "float32"),
    "clusters-30": Workload(partial(clusters, 60_000, 25, 30), 20),
    "entropy-3": Workload(partial(clusters, 40_000, 25, 3), 20, parameters=ENTROPY),
    "bits-10": Workload(partial(bits, 30_000, 200, 10), 40, "float32"),
    "voters-frame": Workload(VOTERS, 50, None),
    "wages-frame": Workload(WAGES, 50, None),
    "vocabulary-polars": Workload(VOCABULARY, 50, None, form=pl.from_pandas),
    "rows-100": Workload(partial(friedman, 100, 10), 100),
    "rows-1k": Workload(partial(clusters, 1_000, 20, 2), 100),
    "rows-3m": Workload(partial(waves, 3_000_000, 4), 4, "float32", most_rows=3_000_000),
    "columns-5k": Workload(partial(waves, 2_000, 5_000), 50, "float32"),
    "classes-1k": Workload(partial(blobs, 10_000, 16, 1_000), 4),
    "by-column": Workload(partial(clusters, 40_000, 40, 4), 20, form=np.asfortranarray),
    "one-thread": Workload(partial(clusters, 30_000, 20, 2), 20, parameters={"n_jobs": 1}),
    "weights": Workload(partial(friedman, 30_000, 12), 20, parameters=THIRD, weighted=True),
    "blanks": Workload(partial(blanks, 30_000, partial(clusters, columns=20, classes=2), 0.2), 20),
    "zeros": Workload(partial(MOSTLY_ZERO, 30_000), 10),
    "zeros-classes": Workload(partial(two_classes, 30_000, MOSTLY_ZERO), 20),
    "sparse-classes": Workload(partial(documents, 30_000, 20_000, 40), 10, None),
    "sparse-numbers": Workload(partial(documents, 28_000, 10_000, 30, regression=True), 2, None),
    "absolute-error": Workload(DIAMONDS, 10, parameters={"criterion": "absolute_error"}),
    "poisson": Workload(VISITS, 30, parameters={"criterion": "poisson"}),
    "hotels": Workload(HOTELS, 100),
    "deliveries": Workload(DELIVERIES, 100, "float32", THIRD),
    "hours": Workload(HOURS, 100),
    "loans": Workload(LOANS, 100, "float32"),
    "crashes": Workload(CRASHES, 100),
    "stops": Workload(STOPS, 50),
    "careers-frame": Workload(CAREERS, 50, None, THIRD),
    "lectures": Workload(LECTURES, 50),
    "youths-frame": Workload(YOUTHS, 100, None),
    "checks": Workload(CHECKS, 50),
    "one-hot-houses": Workload(partial(one_hot, HOUSES), 50, "float32", THIRD),
    "one-hot-strikes": Workload(partial(one_hot, STRIKES), 50, "float32"),
    "words-remarks": Workload(partial(word_counts, REMARKS, "remarks"), 30, None),
    "words-tweets": Workload(partial(word_counts, FAVOURITES, "text"), 4, None, THIRD),
    # Never tune on these: they show whether the gains carry over to other tables.
    "rates-frame": Workload(RATES, 50, None, THIRD, unseen=True),
    "doctors": Workload(DOCTORS, 30, unseen=True),
    "happiness-frame": Workload(HAPPINESS, 100, None, unseen=True),
    "opinions": Workload(OPINIONS, 50, unseen=True),
    "batters": Workload(BATTERS, 50, "float32", THIRD, unseen=True),
    "weather": Workload(WEATHER, 50, unseen=True),
    "mothers": Workload(MOTHERS, 50, "float32", unseen=True),
    "owners": Workload(OWNERS, 30, unseen=True),
    "counties": Workload(COUNTIES, 30, parameters=THIRD, unseen=True),
    "patients": Workload(PATIENTS, 100, unseen=True),
}
# The one-hot, count and zero-inflated tables, which have a target of their own.
MOSTLY_ZEROS = {
    "grants",
    "caravan",
    *(name for name in WORKLOADS if name.startswith(("zeros", "sparse", "one-hot", "words"))),
}
# No fast peer competes on these, so the means leave them out.
UNCONTESTED = {"entropy-3", "absolute-error", "poisson", "weights", "classes-1k"}
