"""A U-Net whose encoder starts from weights that timm fetches. Only this needs timm."""

from ostrich.errors import SettingsError
from ostrich.models.spec import UNetTopology
from ostrich.models.unet import UNet


def pretrained_unet(topology: UNetTopology, name: str) -> UNet:
    import timm

    network = UNet(topology)
    try:
        weights = timm.create_model(name, True, in_chans=topology.image_channels).state_dict()
        network.encoder.load_state_dict({key: weights[key] for key in network.encoder.state_dict()})
    except (KeyError, OSError, RuntimeError) as error:
        raise SettingsError(
            f"`pretrained`: {name} cannot be loaded ({error}). Name the weights "
            "of a ResNet-18 or ResNet-34 that this machine can fetch."
        ) from error
    return network
