"""--profile finds where the time goes."""

from collections import Counter
from xml.etree import ElementTree

from anoa.debug.flames import draw
from harness import run_builder

BUSY = """
program Busy;
uses SysUtils, Anoa.Cores;
var Sink: QWord;

procedure Churn;
var Step: Integer;
begin
  for Step := 1 to 100000 do Sink := Sink xor Step;
end;

procedure Toil(Rounds: Integer);
begin
  while Rounds > 0 do begin Churn; Yield; Dec(Rounds); end;
end;

procedure Heavy(Argument: Pointer); begin Toil(1500); end;
procedure Light; begin Toil(150); end;
procedure Rest; begin Sleep(200); end;

begin
  Spawn(1, @Heavy, nil).Join;
  Light;
  Rest;
  Halt(3);
end.
"""


def test_samples_of_all_cores_fall_on_the_routines_that_work(write, tmp_path):
    result = run_builder("--profile", "-c", 2, write("Busy.pas", BUSY), cwd=tmp_path)
    assert result.returncode == 3, result.stderr
    stacks = Counter()
    for line in (tmp_path / "Busy-profile.folded").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        stacks[stack] = int(count)

    def samples(ending):
        return sum(count for stack, count in stacks.items() if stack.endswith(ending))

    heavy, light = samples("Busy.Heavy;Busy.Toil;Busy.Churn"), samples("main program;Busy.Light;Busy.Toil;Busy.Churn")
    assert heavy > light > 0
    assert heavy > stacks.total() / 2
    assert result.stderr.splitlines()[1].endswith("%  Busy.Churn")
    titles = ElementTree.parse(tmp_path / "Busy-profile.svg").findall(".//{*}title")
    assert any(title.text.startswith("Busy.Heavy: ") for title in titles)


def test_boxes_are_as_wide_as_their_share_and_names_stay_text():
    graph = ElementTree.fromstring(draw("<&>", {("a", "b"): 1, ("a",): 1, ("c",): 2}))
    boxes = {group.find("{*}title").text.partition(":")[0]: group.find("{*}rect").attrib for group in graph}
    assert {name: (float(box["x"]), int(box["y"]), float(box["width"])) for name, box in boxes.items()} == {
        "<&>": (0, 36, 1400),
        "a": (0, 18, 700),
        "b": (0, 0, 350),
        "c": (700, 18, 700),
    }
    assert len(ElementTree.fromstring(draw("idle", {}))) == 0
