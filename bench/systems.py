"""The systems that several families of measures share."""

from bench.guests import AnoaGuest
from bench.peers import stacks
from bench.peers.ceiling import Ceiling
from bench.peers.linux import Container, LinuxGuest
from bench.published import Watched
from bench.shell import PROGRAMS, ROOT, WORK

ANOA = AnoaGuest("Anoa", "HelloWorld")
ANOA_ROUTES = AnoaGuest("Anoa, Routes.pas", PROGRAMS / "Routes.pas")
ANOA_DEPLOYED = Watched(
    "Anoa, deployed", WORK / "edited" / "HelloWorld.pas", ROOT / "examples/HelloWorldMicroservice/HelloWorld.pas"
)
NGINX = LinuxGuest("Linux, nginx", stacks.NGINX)
FLASK = LinuxGuest("Linux, nginx, uWSGI, Flask", stacks.FLASK)
FLASK_ON_HOST = Container("The Flask stack on the host (not emulated)", stacks.FLASK)
CEILING = Ceiling("Ceiling")
