# SPDX-License-Identifier: MIT
"""npu estimate, against SCALE-Sim, the TPU v1 paper and sums worked by hand."""

import csv
import io
import json
import subprocess
from xml.etree import ElementTree

import pytest
from scalesim.scale_sim import scalesim

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:scalesim")

GEMM = "Layer,M,N,K,\nodd,37,21,45,\nrow,1,64,16,\nsingle,1,1,1,\ntall,300,8,9,\nexact,32,32,32,\n"
CONV_HEADER = (
    "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter,"
    " Strides,\n"
)
CONV = CONV_HEADER + (
    "plain, 12, 10, 3, 3, 5, 20, 1,\nstrided, 12, 12, 3, 3, 3, 9, 2,\n"
    "wide, 9, 40, 1, 40, 1, 17, 1,\nDP1, 8, 8, 3, 3, 4, 2, 1,\n"
)

SCALESIM_CONFIG = """
[general]
run_name = run
[run_presets]
InterfaceBandwidth = CALC
UseRamulatorTrace = False
[architecture_presets]
ArrayHeight = {rows}
ArrayWidth = {cols}
IfmapSramSzkB = 256
FilterSramSzkB = 256
OfmapSramSzkB = 256
IfmapOffset = 0
FilterOffset = 10000000
OfmapOffset = 20000000
Dataflow = ws
ReadRequestBuffer = 32
WriteRequestBuffer = 32
[layout]
IfmapCustomLayout = False
FilterCustomLayout = False
IfmapSRAMBankBandwidth = 10
IfmapSRAMBankNum = 10
IfmapSRAMBankPort = 2
FilterSRAMBankBandwidth = 10
FilterSRAMBankNum = 10
FilterSRAMBankPort = 2
[sparsity]
SparsitySupport = false
"""


def run(*args, topology=None):
    if topology is not None:
        args = ("-", *args)
        topology = topology.encode() if isinstance(topology, str) else topology
    return subprocess.run(
        ["npu", "estimate", *args], input=topology, capture_output=True, check=False
    )


def output(*args, topology=None):
    result = run(*args, topology=topology)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def estimate(*args, topology=None):
    return json.loads(output("--json", *args, topology=topology))


def cost(shape, keys="", *args):
    return estimate("--shape", shape, "--device", keys, *args)["total"]


def scalesim_cycles(directory, topology, rows, cols):
    (directory / "chip.cfg").write_text(SCALESIM_CONFIG.format(rows=rows, cols=cols))
    (directory / "topology.csv").write_text(topology)
    (directory / "layout.csv").write_text("Layer,\n")
    scalesim(
        save_disk_space=True,
        verbose=False,
        config=str(directory / "chip.cfg"),
        topology=str(directory / "topology.csv"),
        layout=str(directory / "layout.csv"),
        input_type_gemm=topology is GEMM,
    ).run_scale(str(directory))
    with (directory / "run" / "COMPUTE_REPORT.csv").open() as report:
        return [int(row["Total Cycles"]) for row in csv.DictReader(report, skipinitialspace=True)]


@pytest.mark.parametrize(("rows", "cols"), [(16, 16), (8, 32), (20, 6)])
def test_array_cycles_of_products_are_scalesims_plus_one(tmp_path, rows, cols):
    ours = estimate("--device", f"rows={rows},cols={cols},weight-buffers=1", topology=GEMM)
    theirs = scalesim_cycles(tmp_path, GEMM, rows, cols)
    assert [layer["array_cycles"] for layer in ours["layers"]] == [c + 1 for c in theirs]


def test_array_cycles_of_convolutions_are_scalesims_plus_one(tmp_path):
    ours = estimate("--round-up", "--device", "rows=12,cols=8,weight-buffers=1", topology=CONV)
    theirs = [cycles + 1 for cycles in scalesim_cycles(tmp_path, CONV, 12, 8)]
    # It makes a layer of each channel of the depthwise one.
    assert [layer["array_cycles"] for layer in ours["layers"]] == [*theirs[:3], sum(theirs[3:])]


@pytest.mark.parametrize(
    ("shape", "tops"),
    [
        ("200x2048x2048", 12.3),
        ("168x1024x1024", 9.7),
        ("64x1024x1024", 3.7),
        ("2888x256x2304", 86.0),
    ],
)
def test_tpu_v1_is_within_a_fifth_of_the_paper(shape, tops):
    assert cost(shape, "preset=tpu-v1")["modelled_tops"] == pytest.approx(tops, rel=0.2)


def test_a_large_resident_product_keeps_the_array_busy():
    total = cost("4096x2048x2048")
    assert total["utilization"] >= 0.95
    assert (total["weight_link_bytes"], total["bound"]) == (0, "array")


@pytest.mark.parametrize(
    ("bound", "shape", "keys", "options"),
    [
        ("weights", "1x4096x4096", "sram-kib=0", []),
        ("link", "4096x128x128", "", []),
        ("vector", "4096x128x4096", "link-mbps=100000000", ["--type", "q8_0"]),
        ("capacity", "4096x4096x4096", "activation-kib=64,sram-kib=0", []),
    ],
)
def test_stalls_name_their_cause(bound, shape, keys, options):
    total = cost(shape, keys, *options)
    assert total["bound"] == bound
    stalls = sum(value for name, value in total.items() if name.startswith("stall_"))
    assert total["cycles"] == total["array_cycles"] + stalls


def test_a_small_product_costs_what_the_manual_says():
    total = cost("100x16x64", "rows=32,cols=8,clock-mhz=1000,link-mbps=2000,sram-kib=0")
    fill_and_drain = 2 * 32 + 8 - 2
    assert total["array_cycles"] == 3 * 100 + 100 + fill_and_drain
    assert total["stall_link_cycles"] == 6400 // 2 - 400
    assert total["stall_weight_cycles"] == 4096 // 2
    assert total["array_pj"] == round(0.3 * 100 * 16 * 64)
    assert total["vector_pj"] == round(4.6 * 1600)
    assert total["activation_pj"] == 12.5 * 6400 * (1 + 2) + 2.5 * 1600 * 4 * 2 * 2
    assert total["link_pj"] == 162.5 * (6400 + 1600 + 4096)


def test_layers_take_the_sram_in_order():
    def resident(*options):
        shapes = ["--shape", "1x1024x1024"] * 3
        layers = estimate(*shapes, "--device", "sram-kib=1536", *options)["layers"]
        return [layer["weight_sram_bytes"] // 1024 for layer in layers]

    assert resident() == [1036, 500, 0]
    assert resident("--resident", "each") == [1036] * 3
    assert resident("--resident", "none") == [0] * 3


def test_a_sweep_is_every_combination():
    keys = "rows=16..100,cols=8..24:8,preset=default/tpu-v1"
    sweep = estimate("--device", keys, topology=GEMM)["sweep"]
    chips = [tuple(chip["device"][key] for key in ("rows", "cols", "clock_mhz")) for chip in sweep]
    assert chips == [(r, c, f) for r in (16, 32, 64, 100) for c in (8, 16, 24) for f in (1250, 700)]
    assert sweep[-1] == estimate("--device", "preset=tpu-v1,rows=100,cols=24", topology=GEMM)


def test_table_csv_and_json_agree():
    layers = estimate(topology=CONV)["layers"]
    rows = list(csv.DictReader(io.StringIO(output("--csv", topology=CONV))))
    table = {line.split()[0]: line.split() for line in output(topology=CONV).splitlines() if line}
    for layer, row in zip(layers, rows, strict=True):
        assert row["name"] == layer["name"]
        assert int(row["cycles"]) == int(table[layer["name"]][1]) == layer["cycles"]


@pytest.mark.parametrize(
    "topology",
    [
        "Layer,M,N,K\nfc,5,60,700",
        "\ufeffLayer Name, M , N , K , Sparsity,\r\n\r\n,,,,\r\n fc , 5 , 60 , 700 , 1:1,\r\n",
        "Layer,M,N,K\rfc,5,60,700\r",
        "My network;;;\nlayer;m;n;k\nPart one;\nfc;5;60;700\n",
        'Layer\tM\tN\tK\n"\tfc"\t5.0\t60\t700\n',
        "K,M,Name,N\n7.00E+02,5,fc,60\n700,5,Total,60\n",
        "\ufefffc,5,60,700,\n",
        "# 1,2,3\nwhat,rows,columns,depth\nfc,5,60,700,#note\n#off,1,1,1\n",
    ],
)
def test_topologies_are_read_as_people_have_them(topology):
    assert estimate(topology=topology)["layers"] == [{"name": "fc", **cost("5x60x700")}]


def test_names_stay_text(tmp_path):
    name = '=1+<b>&"é",\\'
    topology = 'Layer,M,N,K\n"=1+<b>&""é"",\\",1,2,3\n'
    svg = tmp_path / "roofline.svg"
    assert estimate("--svg", svg, topology=topology)["layers"][0]["name"] == name
    assert list(csv.reader(io.StringIO(output("--csv", topology=topology))))[1][0] == "'" + name
    assert ElementTree.parse(svg).find(".//{*}title").text.startswith(name)


@pytest.mark.parametrize("keys", ["", "preset=tpu-v1", "weight-mbps=900,sram-kib=0"])
def test_no_layer_is_drawn_above_the_roof(keys):
    shapes = [f"--shape={m}x{n}x2048" for m in (1, 200, 9000) for n in (16, 4096)]
    svg = ElementTree.fromstring(output(*shapes, "--device", keys, "--svg", "-"))
    roof = svg.find("{*}path[@fill='none']").get("d").translate(str.maketrans("MLH", "   "))
    left, bottom, ridge, top, _ = map(float, roof.split())
    dots = svg.findall("{*}circle[@stroke]")
    assert len(dots) == len(shapes)
    for dot in dots:
        slope = bottom + (float(dot.get("cx")) - left) * (top - bottom) / (ridge - left)
        assert float(dot.get("cy")) >= max(top, slope) - 0.5


@pytest.mark.parametrize(
    ("topology", "options", "message"),
    [
        ("", [], "no layers"),
        ("Layer,M,N,K\n\nfc,B,2,3\n", [], "line 3: M is 'B'"),
        ("Layer,M,N,K\nfc,1,2\n", [], "line 2: K is missing"),
        ("Layer,M,N,K\nfc,1.000,2,3\n", [], "M is '1.000'"),
        ("Layer,M,N,K,\nfc,1,024,2,3,\n", [], "line 2: '3' is past the last column"),
        ("a,1,2,3\nb,1,024,2,3\n", [], "line 2: '3' is past the last column"),
        ("Layer,M,N,K\nfc,1,0,3\n", [], "N is '0'"),
        ("Layer,M,N,K\nfc,1,2,99999999999999999999\n", [], "K is '9999"),
        ("Layer,M,N,K\nfc,1,2,2000000\n", [], "line 2, fc: estimate: k is past its limit"),
        ('Layer,M,N,K\n"fc,1,2,3\n', [], "line 2: a quote is never closed"),
        ("fc,1,2,3,4\n", [], "no header"),
        (b"Layer,M,N,K\n\xe9,1,2,3\n", [], "not UTF-8"),
        (GEMM.encode("utf-16"), [], "not UTF-8"),
        (CONV_HEADER + "c,2,2,3,3,1,1,1,\n", [], "the kernel spans 3"),
        ("fc,268435456,1048576,1048576\n", [], "too large"),
        (GEMM, ["--shape", "1x1x1"], "either"),
        (GEMM, ["--device", "rose=1"], "device key 'rose'"),
        (GEMM, ["--device", "rows=64..8"], "FIRST..LAST"),
        (GEMM, ["--device", "rows=8-64"], "FIRST..LAST"),
        (GEMM, ["--device", "rows=8,16"], "A/B/C"),
        (GEMM, ["--device", "rows=1..4096:1,cols=1/2"], "4096 chips"),
        (GEMM, ["--device", "rows=1..9:1", "--svg", "-"], "up to 8 chips"),
        (GEMM, ["--svg", "-", "--json"], "cannot share standard output"),
        (GEMM, ["--svg", "/nonexistent/roofline.svg"], "cannot write"),
    ],
)
def test_bad_input_is_refused_by_name(topology, options, message):
    result = run(*options, topology=topology)
    assert result.returncode in (1, 2)
    assert result.stdout == b""
    assert message in result.stderr.decode()
