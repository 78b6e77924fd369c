"""The behavior of `--device cuda` on a machine without a GPU."""

import onnxruntime
import pytest
from factories import read_image, run_cli

import broadsheet
from broadsheet.errors import ExitCode, MissingDependencyError, UsageError
from broadsheet.pipeline import scan_pipeline
from broadsheet.utils import onnx_session

pytestmark = pytest.mark.skipif(
    onnx_session.CUDA_PROVIDER in onnxruntime.get_available_providers(), reason="requires the CPU build of ONNX Runtime"
)


def test_cuda_without_gpu_build_fails_with_install_hint(small_page, tmp_path):
    small_page.save(tmp_path / "page.png")
    result = run_cli("read", tmp_path / "page.png", "-o", tmp_path / "out", "--device", "cuda")
    assert result.returncode == ExitCode.MISSING_DEPENDENCY
    assert "onnxruntime-gpu" in result.stderr
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_unusable_cuda_provider_does_not_fall_back_to_cpu(small_page, tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_session.CUDA_PROVIDER])
    with pytest.raises(MissingDependencyError, match="cannot run here"):
        read_image(small_page, tmp_path, device="cuda")


def test_cuda_graphs_produce_same_text_as_cpu_graphs(small_page, tmp_path, monkeypatch):
    monkeypatch.setitem(onnx_session.PROVIDERS_BY_DEVICE, "cuda", onnx_session.PROVIDERS_BY_DEVICE["cpu"])
    monkeypatch.setattr(scan_pipeline, "require_cuda", lambda graph: None)
    actual = read_image(small_page, tmp_path, device="cuda", lang="eng").text
    expected = read_image(small_page, tmp_path, lang="eng").text
    assert actual.startswith("GALE ON THE COAST")
    assert actual == expected


def test_unknown_device_is_rejected(small_page, tmp_path):
    small_page.save(tmp_path / "page.png")
    with pytest.raises(UsageError, match="choose from cpu, cuda"):
        broadsheet.read(tmp_path, device="gpu")
