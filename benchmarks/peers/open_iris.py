"""open-iris's encoder and matcher, as its pipeline.yaml sets them, on given strips and pairs."""

import sys
import time
from pathlib import Path

import iris
import numpy as np
import yaml
from iris.nodes.iris_response_refinement.fragile_bits_refinement import FragileBitRefinement

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    pipeline = yaml.safe_load((Path(iris.__file__).parent / "pipelines/confs/pipeline.yaml").read_text())
    nodes = {node["name"]: node["algorithm"]["params"] for node in pipeline["pipeline"]}
    bank = iris.ConvFilterBank(
        filters=[iris.GaborFilter(**f["params"]) for f in nodes["filter_bank"]["filters"]],
        probe_schemas=[iris.RegularProbeSchema(**p["params"]) for p in nodes["filter_bank"]["probe_schemas"]],
        maskisduplicated=nodes["filter_bank"]["maskisduplicated"],
    )
    refine, encoder = FragileBitRefinement(**nodes["iris_response_refinement"]), iris.IrisEncoder()
    strips, matcher, start = (
        zip(given["strips"], given["valid"], strict=True),
        iris.HammingDistanceMatcher(),
        time.perf_counter(),
    )
    templates = [encoder(refine(bank(iris.NormalizedIris(normalized_image=s, normalized_mask=v)))) for s, v in strips]
    encoded = time.perf_counter()
    distances = [matcher.run(templates[a], templates[b]) for a, b in given["pairs"]]
    seconds = (encoded - start) / len(templates), (time.perf_counter() - encoded) / len(distances)
    np.savez(sys.argv[2], scores=1 - np.array(distances), seconds=seconds)
