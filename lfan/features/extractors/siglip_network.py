"""SigLIP's vision tower (Zhai et al., 2023; Tschannen et al., 2025), for the published weights.

transformers has it too, but importing that takes longer than captioning ten clips.
"""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F


class TowerShape(BaseModel):
    """A model's `vision_config` or `text_config`. What it leaves out is as in the base size."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = Field(default=12, le=100)
    num_attention_heads: int = 12
    image_size: int = 224
    patch_size: int = 16
    layer_norm_eps: float = 1e-6
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"

    def norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.hidden_size, self.layer_norm_eps)


def with_own_names(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """From the weights below a tower's prefix. A layer's queries, keys and values become one product."""
    weights = {
        name.removeprefix("embeddings.").removeprefix("encoder.").replace("self_attn.", ""): tensor
        for name, tensor in published.items()
    }
    for name in [name for name in weights if "q_proj" in name]:
        parts = [weights.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        weights[name.replace("q_proj", "in_proj")] = torch.cat(parts)
    return weights


class VisionTower(nn.Module):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        width, patch = shape.hidden_size, shape.patch_size
        self.patch_embedding = nn.Conv2d(3, width, patch, patch)
        self.positions = nn.Parameter(torch.zeros((shape.image_size // patch) ** 2, width))
        self.layers = nn.Sequential(*(Layer(shape) for _ in range(shape.num_hidden_layers)))
        self.post_layernorm, self.head = shape.norm(), _AttentionPool(shape)

    def load_published(self, published: Mapping[str, Tensor]) -> None:
        weights = with_own_names(published)
        weights["positions"] = weights.pop("position_embedding.weight")
        self.load_state_dict(weights, assign=True)

    def forward(self, pixels: Tensor) -> Tensor:
        """[T, 3, H, W] to [T, D]."""
        tokens = (self.patch_embedding(pixels).flatten(2).mT + self.positions).contiguous()
        return self.head(self.post_layernorm(self.layers(tokens)))


class _FeedForward(nn.Module):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.fc1 = nn.Linear(shape.hidden_size, shape.intermediate_size)
        self.fc2 = nn.Linear(shape.intermediate_size, shape.hidden_size)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(tokens), approximate="tanh"))


class Layer(nn.Module):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.heads, width = shape.num_attention_heads, shape.hidden_size
        self.layer_norm1, self.layer_norm2, self.mlp = shape.norm(), shape.norm(), _FeedForward(shape)
        self.in_proj, self.out_proj = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.in_proj(self.layer_norm1(tokens)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.out_proj(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(self.layer_norm2(tokens))


class _AttentionPool(nn.Module):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(1, 1, shape.hidden_size))
        self.attention = nn.MultiheadAttention(shape.hidden_size, shape.num_attention_heads, batch_first=True)
        self.layernorm, self.mlp = shape.norm(), _FeedForward(shape)

    def forward(self, tokens: Tensor) -> Tensor:
        """[T, N, D] to [T, D]. There is one query, so that and the result are projected, and no token."""
        own = self.attention
        by_head = own.in_proj_weight.unflatten(0, (3, own.num_heads, -1))
        (of_query, of_key, of_value), biases = by_head, own.in_proj_bias.view(by_head.shape[:3])
        query = (of_query @ self.probe.flatten() + biases[0]) / own.head_dim**0.5  # [heads, D / heads]
        weights = ((query[:, None] @ of_key)[:, 0] @ tokens.mT).softmax(dim=-1)  # [T, heads, N]
        values = ((weights @ tokens).transpose(0, 1) @ of_value.mT).transpose(0, 1) + biases[2]
        pooled = own.out_proj(values.flatten(1))
        return pooled + self.mlp(self.layernorm(pooled))
