"""The two pretrained backbones in PyTorch. Each gives the mean of its vectors."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_DEVIATION = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


class TextBackbone(nn.Module):
    """An encoder from transformers."""

    def __init__(self, repository):
        from transformers import AutoModel

        super().__init__()
        self.encoder = AutoModel.from_pretrained(repository, attn_implementation="sdpa").train()

    def forward(self, ids, mask):
        states = self.encoder(input_ids=ids.long(), attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class ResidualBlock(nn.Module):
    """Its parts have timm's names, so that timm's weights load."""

    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after))

    def forward(self, x):
        update = self.bn1(self.conv1(x)).relu_()
        update = self.bn2(self.conv2(update))
        return update.add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """With its BatchNormalization frozen, as dlcli has it."""

    def __init__(self, repository):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(ResidualBlock(64, 64), ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(ResidualBlock(64, 128), ResidualBlock(128, 128))
        self.layer3 = nn.Sequential(ResidualBlock(128, 256), ResidualBlock(256, 256))
        self.layer4 = nn.Sequential(ResidualBlock(256, 512), ResidualBlock(512, 512))
        weights = load_file(hf_hub_download(repository, "model.safetensors"))
        del weights["fc.weight"], weights["fc.bias"]
        self.load_state_dict(weights)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval().requires_grad_(False)

    def forward(self, images):
        x = (images - IMAGENET_MEAN) / IMAGENET_DEVIATION
        x = functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, padding=1)
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            x = stage(x)
        return x.mean((2, 3))
