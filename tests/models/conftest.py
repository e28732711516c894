from tests.compiling import unoptimised_compilation  # noqa: F401
from tests.narrow_resnet import narrow_resnet  # noqa: F401
